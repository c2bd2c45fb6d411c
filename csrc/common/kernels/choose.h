// Symbols from logits. Its reference is repro/ops/choose.py.
#pragma once

#include "common/layers/softmax.h"

namespace repro {

template <class Team>
class Kernel<Team, ChooseArgs> {
 public:
  static REPRO_SHARED_FN bool has_phase(const ChooseArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const ChooseArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        A(a.attributes.count),
        V(a.attributes.first[A]),
        weights_(memory.local.aligned_matrix(a.work.part_size, V)),
        totals_(memory.local.array<float>(a.work.part_size)) {}

  REPRO_TEAM_FN void run(Team& team, int) const {
    if (a.d_policy) {
      copy(team, 1, task.count * V, repeated(a.d_policy + task.first * V), of(a.d_logits, 0));
    } else if (a.work.backward) {
      clear(team, of(a.d_logits, 0).data, task.count * V);
    }
    for (int k = 0; k < A; ++k) a.work.backward ? backward(team, k) : forward(team, k);
  }

 private:
  template <class Value>
  REPRO_TEAM_FN Rows<Value> of(Value* options, int attribute) const {
    return {options + task.first * V + a.attributes.first[attribute], V};
  }

  REPRO_TEAM_FN int64_t entropy_at(int attribute) const {
    return task.first + (task.run * (A - 1) + attribute) * a.work.batch;
  }

  REPRO_TEAM_FN void forward(Team& team, int attribute) const {
    const int count = a.attributes.values(attribute);
    log_softmax(team, task.count, count, of(a.logits, attribute), of(a.policy, attribute), weights_,
                a.entropy + entropy_at(attribute), totals_);
    if (a.uniforms) team.for_each(task.count, [&](int i) { cumulate(weights_(i), count); });
    team.for_each(task.count, [&](int i) {
      for (int64_t k = ((task.first + i) * A + attribute) * a.draws, end = k + a.draws; k < end;
           ++k) {
        a.symbols[k] = a.uniforms ? inverse_cdf<Team>(weights_(i), count, a.uniforms[k])
                                  : argmax<Team>(weights_(i), count);
      }
    });
  }

  REPRO_TEAM_FN void backward(Team& team, int attribute) const {
    const int64_t at = entropy_at(attribute);
    log_softmax_backward(team, task.count, a.attributes.values(attribute),
                         of(a.policy, attribute).read(), a.entropy + at,
                         offset_or_null(a.d_entropy, at), of(a.d_logits, attribute), totals_);
  }

  const ChooseArgs& a;
  const Task task;
  const int A, V;
  const Matrix weights_;
  float* const totals_;
};

}  // namespace repro

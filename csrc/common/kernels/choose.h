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
        weights_(memory.local.aligned_matrix(a.work.part_size, a.options)),
        totals_(memory.local.array<float>(a.work.part_size)) {}

  REPRO_TEAM_FN void run(Team& team, int) const {
    a.work.backward ? backward(team) : forward(team);
  }

 private:
  REPRO_TEAM_FN void forward(Team& team) const {
    const int V = a.options;
    log_softmax(team, task.count, V, {a.logits + task.first * V, V}, {a.policy + task.first * V, V},
                weights_, a.entropy + task.first, totals_);
    if (a.uniforms) team.for_each(task.count, [&](int i) { cumulate(weights_(i), V); });
    team.for_each(task.count, [&](int i) {
      for (int64_t k = (task.first + i) * a.draws, end = k + a.draws; k < end; ++k) {
        a.symbols[k] = a.uniforms ? inverse_cdf<Team>(weights_(i), V, a.uniforms[k])
                                  : argmax<Team>(weights_(i), V);
      }
    });
  }

  REPRO_TEAM_FN void backward(Team& team) const {
    const int V = a.options;
    const Matrix d{a.d_logits + task.first * V, V};
    if (a.d_policy) {
      copy(team, 1, task.count * V, repeated(a.d_policy + task.first * V), d);
    } else {
      clear(team, d.data, task.count * V);
    }
    log_softmax_backward(team, task.count, V, {a.policy + task.first * V, V},
                         a.entropy + task.first, offset_or_null(a.d_entropy, task.first), d,
                         totals_);
  }

  const ChooseArgs& a;
  const Task task;
  const Matrix weights_;
  float* const totals_;
};

}  // namespace repro

// The fused sampling loop: input layer, cell, logits, choice and stopping.
// Its reference is repro/ops/send.py.
#pragma once

#include "common/layers/relaxation.h"
#include "common/layers/start.h"

namespace repro {

template <class Team>
class Kernel<Team, SendArgs> {
 public:
  static REPRO_SHARED_FN bool has_phase(const SendArgs& a, int phase) {
    return phase < (a.work.backward ? 3 : 2);
  }

  REPRO_SHARED_FN Kernel(const SendArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        T(a.recurrence.max_len),
        V(a.recurrence.alphabet),
        weights_(a.weights.values + task.run * a.weights.size),
        start_(a, weights_, task, memory),
        r(a.recurrence, weights_, a.work, task, memory),
        policy_(a.out, nullptr, r.capacity, weights_, a.work, memory),
        relaxation_(a, task, memory),
        chosen_{memory.tape.array<int32_t>(r.capacity), a.work.part_size},
        gradient_(a.weights, a.work, task, memory) {}

  REPRO_TEAM_FN void run(Team& team, int phase) {
    if (phase == 0) {
      start_.prepare(team), policy_.prepare(team);
      r.prepare(team);
    } else if (phase == 1) {
      a.work.backward ? backward(team) : forward(team);
    } else {
      gradient_.add_up(team);
      r.finish_backward(team, gradient_.total);
    }
  }

 private:
  REPRO_TEAM_FN void forward(Team& team) {
    start_.forward(team, r);
    if (a.recurrence.mixed) return relax(team);
    team.for_each(task.count * T,
                  [symbols = a.symbols + task.first * T](int i) { symbols[i] = kEndMark; });
    team.for_each(task.count, [&](int i) {
      const int64_t b = task.first + i;
      a.lengths[b] = a.force_end;
      if (!a.by_step) a.log_prob[b] = a.entropy[b] = 0;
    });
    for (int t = 0; t < T; ++t) {
      const int32_t *before = r.node_of(t), *said = chosen_(t ? t - 1 : 0);
      const bool is_forced = a.force_end && t == T - 1;
      r.advance(team, t, [=, start = V](int b) {
        if (is_forced || before[b] == kNone) return kNone;
        return t == 0 ? start : said[b] == kEndMark ? kNone : said[b];
      });
      if (r.size(t) > 0) choose(team, t);
    }
  }

  REPRO_TEAM_FN void relax(Team& team) {
    relaxation_.start(team, r);
    for (int t = 0; t < T; ++t) {
      r.advance_mixed(team, t);
      policy_.forward(team, r.first(t), r.size(t), r.h.from(r.first(t)), a.never_end);
      relaxation_.forward(team, r, policy_, t);
    }
  }

  REPRO_TEAM_FN int64_t sum_at(int64_t b, int t) const { return a.by_step ? b * T + t : b; }

  REPRO_TEAM_FN void choose(Team& team, int t) const {
    const int start = r.first(t), V = this->V;
    const Matrix weights = policy_.weights;
    policy_.forward(team, start, r.size(t), r.h.from(start), a.never_end);
    if (a.uniforms) team.for_each(r.size(t), [=](int i) { cumulate(weights(i), V); });
    team.for_each(task.count, [&](int i) {
      const int node = r.node(t, i);
      if (node == kNone) return;
      const int64_t b = task.first + i, step = b * T + t;
      const float *row = weights(node - start), *log_p = policy_.log_p(node);
      const int symbol = a.uniforms ? inverse_cdf<Team>(row, V, a.uniforms[step])
                         : a.given  ? checked(team, a.given[step], V, kBadSymbol)
                                    : argmax<Team>(row, V);
      a.symbols[step] = chosen_(t)[i] = symbol;
      a.lengths[b] = t + 1 + (a.force_end & (symbol != kEndMark));
      a.log_prob[sum_at(b, t)] += log_p[symbol];
      a.entropy[sum_at(b, t)] += policy_.entropy(0)[node];
      if (!a.policy) return;
      Team::along(V, [&](auto lanes) { lanes.store(a.policy + step * V, lanes.load(log_p)); });
    });
  }

  REPRO_TEAM_FN void backward(Team& team) {
    float* gradient = gradient_.start(team, task.part);
    r.backward(team, task.part, gradient, true, [&](int t) {
      const int start = r.first(t);
      policy_.start_backward(team, r.size(t));
      a.recurrence.mixed ? relaxation_.backward(team, r, policy_, t) : choose_backward(team, t);
      policy_.backward(team, start, r.size(t), r.h.from(start), r.d_h, gradient);
    });
    start_.backward(team, r, gradient);
  }

  REPRO_TEAM_FN void choose_backward(Team& team, int t) const {
    team.for_each(task.count, [&](int i) {
      if (r.node(t, i) == kNone) return;
      const int64_t b = task.first + i, row = r.node(t, i) - r.first(t);
      float* d = policy_.d_log_p(row);
      if (a.d_log_prob) d[chosen_(t)[i]] += a.d_log_prob[sum_at(b, t)];
      if (a.d_entropy) policy_.d_entropy(0)[row] += a.d_entropy[sum_at(b, t)];
      if (!a.d_policy) return;
      Team::along(V, [&](auto lanes) { lanes.add(d, lanes.load(a.d_policy + (b * T + t) * V)); });
    });
  }

  const SendArgs& a;
  const Task task;
  const int T, V;
  const float* const weights_;
  const Start<Team> start_;
  Recurrence<Team> r;
  const Policy<Team> policy_;
  const Relaxation<Team> relaxation_;
  const Rows<int32_t> chosen_;  // [T, B]
  const PartSums gradient_;
};

}  // namespace repro

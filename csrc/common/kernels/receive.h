// A recurrent cell over messages of varying length, then a head.
// Its reference is repro/ops/receive.py.
#pragma once

#include "common/layers/classifier.h"

namespace repro {

template <class Team>
class Kernel<Team, ReceiveArgs> {
  using Vec = typename Team::Vec;

 public:
  static REPRO_SHARED_FN bool has_phase(const ReceiveArgs& a, int phase) {
    return phase < (a.work.backward ? 3 : 2);
  }

  REPRO_SHARED_FN Kernel(const ReceiveArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        T(a.recurrence.max_len),
        H(a.recurrence.hidden),
        S(H * (1 + sizes_of(a.recurrence.cell).has_c)),
        V(a.recurrence.alphabet),
        K(a.candidate_count),
        classifies_(a.attributes.count > 0),
        weights_(a.weights.values + task.run * a.weights.size),
        r(a.recurrence, weights_, a.work, task, memory),
        lengths_(memory.tape.array<int32_t>(a.work.part_size)),
        classifier_(a, weights_, r.capacity, task, memory),
        gradient_(a.weights, a.work, task, memory) {}

  REPRO_TEAM_FN void run(Team& team, int phase) {
    if (phase == 0) {
      classifier_.prepare(team);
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
    team.for_each(task.count, [&](int b) {
      lengths_[b] =
          a.mixtures ? T : 1 + checked(team, a.lengths[task.first + b] - 1, T, kBadLength);
      r.node_of(0)[b] = a.first ? b : 0;
    });
    r.plant(team, a.first ? task.count : 1);
    if (a.first) copy(team, task.count, S, whole(a.first), r.h);
    for (int t = 0; t < T; ++t) {
      if (a.mixtures) {
        copy(team, task.count, V, at_step(a.mixtures, t), r.mixture.from(r.first(t)));
        r.advance_mixed(team, t);
        continue;
      }
      r.advance(team, t, [&](int b) -> int {
        if (t >= lengths_[b]) return kNone;
        return checked(team, a.symbols[(task.first + b) * T + t], V, kBadSymbol);
      });
    }
    if (a.last) {
      copy(
          team, task.count, S, [&](int b) { return r.h(r.node(lengths_[b] - 1, b)); },
          whole(a.last));
    }
    if (classifies_) return classifier_.forward(team, r, lengths_);
    team.for_each(task.count, [&](int b) {
      if (K) return compare(b);
      for (int t = a.every_position ? 0 : lengths_[b] - 1; t < lengths_[b]; ++t) {
        const float* h = r.h(r.node(t, b));
        Team::along(H, [&](auto lanes) { lanes.store(a.result + state_at(b, t), lanes.load(h)); });
      }
    });
  }

  REPRO_TEAM_FN void backward(Team& team) {
    float* gradient = gradient_.start(team, task.part);
    if (classifies_) classifier_.start_backward(team, r, gradient);
    r.backward(team, task.part, gradient, a.d_first != nullptr, [&](int t) {
      if (a.d_last) inject_last(team, t);
      if (classifies_) return classifier_.inject(team, r, lengths_, t, gradient);
      team.for_each(task.count, [&](int b) {
        if (a.every_position ? t >= lengths_[b] : t + 1 != lengths_[b]) return;
        float* d_h = r.d_h(r.node(t, b) - r.first(t));
        if (K) return compare_backward(b, d_h);
        Team::along(H,
                    [&](auto lanes) { lanes.add(d_h, lanes.load(a.d_result + state_at(b, t))); });
      });
    });
    if (a.d_first) {
      copy(team, task.count, H, r.d_h, whole(a.d_first));
      copy(team, task.count, S - H, r.d_c, whole(a.d_first).from_column(H));
    }
    for (int t = 0; t < T && a.d_mixtures; ++t) {
      copy(team, task.count, V, r.d_mixture.from(r.first(t)), at_step(a.d_mixtures, t));
    }
  }

  REPRO_TEAM_FN void inject_last(Team& team, int t) const {
    team.for_each(task.count, [&](int b) {
      if (t + 1 != lengths_[b]) return;
      const int row = r.node(t, b) - r.first(t);
      const float* d = whole(a.d_last)(b);
      Team::along(H, [&](auto lanes) { lanes.add(r.d_h(row), lanes.load(d)); });
      Team::along(S - H, [&](auto lanes) { lanes.add(r.d_c(row), lanes.load(d + H)); });
    });
  }

  template <class Value>
  REPRO_TEAM_FN Rows<Value> whole(Value* states) const {
    return {states + task.first * S, S};
  }

  template <class Value>
  REPRO_TEAM_FN Rows<Value> at_step(Value* mixtures, int t) const {
    return {mixtures + (task.first * T + t) * V, int64_t{T} * V};
  }

  REPRO_TEAM_FN int64_t state_at(int b, int t) const {
    return (a.every_position ? (task.first + b) * T + t : task.first + b) * H;
  }

  REPRO_TEAM_FN void compare(int b) const {
    const float* h = r.h(r.node(lengths_[b] - 1, b));
    for (int64_t k = (task.first + b) * K, end = k + K; k < end; ++k) {
      a.result[k] = dot<Team>(h, a.candidates + k * H, H);
    }
  }

  REPRO_TEAM_FN void compare_backward(int b, float* d_h) const {
    const float* h = r.h(r.node(lengths_[b] - 1, b));
    const int64_t first = (task.first + b) * K;
    Team::along(H, [&](auto lanes) {
      Vec total{};
      for (int64_t k = first; k < first + K; ++k) {
        total += a.d_result[k] * lanes.load(a.candidates + k * H);
        if (a.d_candidates) lanes.store(a.d_candidates + k * H, a.d_result[k] * lanes.load(h));
      }
      lanes.add(d_h, total);
    });
  }

  const ReceiveArgs& a;
  const Task task;
  const int T, H, S, V, K;  // S is a whole state, with any c
  const bool classifies_;
  const float* const weights_;
  Recurrence<Team> r;
  int32_t* const lengths_;
  const Classifier<Team> classifier_;
  const PartSums gradient_;
};

}  // namespace repro

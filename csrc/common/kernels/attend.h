// Causal attention within each message. Its reference is repro/ops/attend.py.
#pragma once

#include "common/layers/softmax.h"

namespace repro {

template <class Team>
class Kernel<Team, AttendArgs> {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;

 public:
  static REPRO_SHARED_FN bool has_phase(const AttendArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const AttendArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        T(a.positions),
        H(a.hidden),
        D(H / a.heads),
        rows_(task.count * a.heads),
        shares_(memory.local.aligned_matrix(a.work.part_size * a.heads, T)),
        log_shares_(memory.local.aligned_matrix(a.work.part_size * a.heads, T)),
        d_scores_(memory.local.aligned_matrix(a.work.part_size * a.heads, T)),
        entropy_(memory.local.array<float>(a.work.part_size * a.heads)),
        totals_(memory.local.array<float>(a.work.part_size * a.heads)) {}

  // A row is one head of one message. Going backward, the shares are computed again.
  REPRO_TEAM_FN void run(Team& team, int) const {
    if (a.work.backward) {
      clear(team, a.d_projections + task.first * T * 3 * H, int64_t{task.count} * T * 3 * H);
    }
    for (int t = T - a.queries; t < T; ++t) {
      weigh(team, t);
      a.work.backward ? backward(team, t) : forward(team, t);
    }
  }

 private:
  enum Projection { kQuery, kKey, kValue };

  REPRO_TEAM_FN int64_t at(int row, int t, Projection which) const {
    return (((task.first + row / a.heads) * T + t) * 3 + which) * H + row % a.heads * D;
  }

  REPRO_TEAM_FN int64_t result_at(int row, int t) const {
    return ((task.first + row / a.heads) * a.queries + t - (T - a.queries)) * H + row % a.heads * D;
  }

  // Of `x` with each of the first `count` positions' projections, which start at `first`.
  REPRO_TEAM_FN void dots(const float* x, const float* first, int count, float scale,
                          float* out) const {
    for (int s = 0; s < count; ++s) out[s] = scale * dot<Team>(x, first + s * 3 * H, D);
  }

  REPRO_TEAM_FN void blend(const float* weights, const float* first, int count, float* out) const {
    Team::along(D, [&](auto lanes) {
      Vec total{};
      for (int s = 0; s < count; ++s) total += weights[s] * lanes.load(first + s * 3 * H);
      lanes.store(out, total);
    });
  }

  REPRO_TEAM_FN void spread(const float* weights, const float* x, int count, float* first) const {
    Team::along(D, [&](auto lanes) {
      for (int s = 0; s < count; ++s) lanes.add(first + s * 3 * H, weights[s] * lanes.load(x));
    });
  }

  REPRO_TEAM_FN void weigh(Team& team, int t) const {
    const float* x = a.projections;
    team.for_each(rows_, [&](int i) {
      dots(x + at(i, t, kQuery), x + at(i, 0, kKey), t + 1, a.scale, shares_(i));
    });
    log_softmax(team, rows_, t + 1, shares_.read(), log_shares_, shares_, entropy_, totals_);
    team.for_each(rows_, t + 1, [&](int i, auto lanes) {
      lanes.store(shares_(i), Math::exp(lanes.load(log_shares_(i))));
    });
  }

  REPRO_TEAM_FN void forward(Team& team, int t) const {
    team.for_each(rows_, [&](int i) {
      blend(shares_(i), a.projections + at(i, 0, kValue), t + 1, a.result + result_at(i, t));
    });
  }

  REPRO_TEAM_FN void backward(Team& team, int t) const {
    const float* x = a.projections;
    float* d_x = a.d_projections;
    team.for_each(rows_, [&](int i) {
      const float* d = a.d_result + result_at(i, t);
      dots(d, x + at(i, 0, kValue), t + 1, a.scale, d_scores_(i));
      spread(shares_(i), d, t + 1, d_x + at(i, 0, kValue));
    });
    team.for_each(rows_, t + 1, [&](int i, auto lanes) {
      lanes.store(d_scores_(i), lanes.load(d_scores_(i)) * lanes.load(shares_(i)));
    });
    log_softmax_backward(team, rows_, t + 1, log_shares_.read(), nullptr, nullptr, d_scores_,
                         totals_);
    team.for_each(rows_, [&](int i) {
      blend(d_scores_(i), x + at(i, 0, kKey), t + 1, d_x + at(i, t, kQuery));
      spread(d_scores_(i), x + at(i, t, kQuery), t + 1, d_x + at(i, 0, kKey));
    });
  }

  const AttendArgs& a;
  const Task task;
  const int T, H, D, rows_;
  const Matrix shares_, log_shares_, d_scores_;
  float *const entropy_, *const totals_;
};

}  // namespace repro

// Attention within each message, or over another. Its references are in repro/ops/attend.py.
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
        Q(a.query_count),
        D(a.hidden / a.heads),
        rows_(task.count * a.heads),
        shares_(memory.local.aligned_matrix(a.work.part_size * a.heads, T)),
        log_shares_(memory.local.aligned_matrix(a.work.part_size * a.heads, T)),
        d_scores_(memory.local.aligned_matrix(a.work.part_size * a.heads, T)),
        entropy_(memory.local.array<float>(a.work.part_size * a.heads)),
        totals_(memory.local.array<float>(a.work.part_size * a.heads)) {}

  // A row is one head of one message. Going backward, the shares are computed again.
  REPRO_TEAM_FN void run(Team& team, int) const {
    for (int q = 0; q < Q; ++q) {
      const int count = a.lengths ? T : T - Q + q + 1;
      weigh(team, q, count);
      a.work.backward ? backward(team, q, count) : forward(team, q, count);
    }
  }

 private:
  REPRO_TEAM_FN int64_t at(int row, int place, int places, int stride) const {
    return ((task.first + row / a.heads) * places + place) * stride + row % a.heads * D;
  }
  REPRO_TEAM_FN int64_t query_at(int row, int q) const {
    return at(row, a.query_rows - Q + q, a.query_rows, a.stride);
  }
  REPRO_TEAM_FN int64_t keys_at(int row) const { return at(row, 0, T, a.stride); }

  // Of `x` with each of `count` positions' rows, which start at `first`.
  REPRO_TEAM_FN void dots(const float* x, const float* first, int count, float* out) const {
    for (int s = 0; s < count; ++s) out[s] = a.scale * dot<Team>(x, first + s * a.stride, D);
  }

  REPRO_TEAM_FN void blend(const float* weights, const float* first, int count, float* out) const {
    Team::along(D, [&](auto lanes) {
      Vec total{};
      for (int s = 0; s < count; ++s) total += weights[s] * lanes.load(first + s * a.stride);
      lanes.store(out, total);
    });
  }

  REPRO_TEAM_FN void spread(const float* weights, const float* x, int count, float* first) const {
    Team::along(D, [&, stride = a.stride](auto lanes) {
      const Vec own = lanes.load(x);
      for (int s = 0; s < count; ++s) lanes.add(first + s * stride, weights[s] * own);
    });
  }

  REPRO_TEAM_FN void weigh(Team& team, int q, int count) const {
    team.for_each(rows_, [&](int i) {
      const int64_t length = a.lengths ? a.lengths[task.first + i / a.heads] : count;
      const int live = 1 + checked(team, length - 1, count, kBadLength);
      dots(a.queries + query_at(i, q), a.keys + keys_at(i), live, shares_(i));
      for (int s = live; s < count; ++s) shares_(i)[s] = kImpossible;
    });
    log_softmax(team, rows_, count, shares_.read(), log_shares_, shares_, entropy_, totals_);
    team.for_each(rows_, count, [&](int i, auto lanes) {
      lanes.store(shares_(i), Math::exp(lanes.load(log_shares_(i))));
    });
  }

  REPRO_TEAM_FN void forward(Team& team, int q, int count) const {
    team.for_each(rows_, [&](int i) {
      blend(shares_(i), a.values + keys_at(i), count, a.result + at(i, q, Q, a.hidden));
    });
  }

  REPRO_TEAM_FN void backward(Team& team, int q, int count) const {
    team.for_each(rows_, [&](int i) {
      const float* d = a.d_result + at(i, q, Q, a.hidden);
      dots(d, a.values + keys_at(i), count, d_scores_(i));
      spread(shares_(i), d, count, a.d_values + keys_at(i));
    });
    team.for_each(rows_, count, [&](int i, auto lanes) {
      lanes.store(d_scores_(i), lanes.load(d_scores_(i)) * lanes.load(shares_(i)));
    });
    log_softmax_backward(team, rows_, count, log_shares_.read(), nullptr, nullptr, d_scores_,
                         totals_);
    team.for_each(rows_, [&](int i) {
      blend(d_scores_(i), a.keys + keys_at(i), count, a.d_queries + query_at(i, q));
      spread(d_scores_(i), a.queries + query_at(i, q), count, a.d_keys + keys_at(i));
    });
  }

  const AttendArgs& a;
  const Task task;
  const int T, Q, D, rows_;
  const Matrix shares_, log_shares_, d_scores_;
  float *const entropy_, *const totals_;
};

}  // namespace repro

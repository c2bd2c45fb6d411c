// Drawing distinct rows of a table, and scoring rows without copying them.
// Their references are in repro/ops/rows.py.
#pragma once

#include "common/task.h"

namespace repro {

template <class Team>
class Kernel<Team, DistinctArgs> {
 public:
  static REPRO_SHARED_FN bool has_phase(const DistinctArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const DistinctArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        K(a.draws),
        slots_(2 * K + 1),
        taken_{memory.local.array<int32_t>(int64_t{a.work.part_size} * slots_), slots_} {}

  // Floyd's method: a number that is already taken gives way to the largest on offer.
  REPRO_TEAM_FN void run(Team& team, int) const {
    team.for_each(task.count, [&](int i) {
      const int64_t b = task.first + i;
      const int64_t spare = checked(team, a.counts[b] - K, INT32_MAX - K, kTooFewRows);
      for (int slot = 0; slot < slots_; ++slot) taken_(i)[slot] = kNone;
      const auto slot_of = [&, slots = taken_(i), fits = spare + K <= slots_](int32_t number) {
        return fits ? slots + number : hashed(slots, number);
      };
      for (int k = 0; k < K; ++k) {
        const int32_t top = spare + k,
                      drawn = lesser(top, greater(0, a.uniforms[b * K + k] * (top + 1.0)));
        const int32_t number = *slot_of(drawn) == kNone ? drawn : top;
        a.numbers[b * K + k] = *slot_of(number) = number;
      }
    });
  }

 private:
  // In an open hash table: the number's own, or the free one that it would get.
  REPRO_TEAM_FN int32_t* hashed(int32_t* slots, int32_t number) const {
    constexpr uint32_t kGoldenRatio = 0x9E3779B9;
    int at = uint64_t{uint32_t(number) * kGoldenRatio} * slots_ >> 32;
    while (slots[at] != kNone && slots[at] != number) at = at + 1 == slots_ ? 0 : at + 1;
    return slots + at;
  }

  const DistinctArgs& a;
  const Task task;
  const int K, slots_;
  const Rows<int32_t> taken_;
};

template <class Team>
class Kernel<Team, MatchArgs> {
  using Vec = typename Team::Vec;

 public:
  static REPRO_SHARED_FN bool has_phase(const MatchArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const MatchArgs& args, Task task, Memory&) : a(args), task(task) {}

  REPRO_TEAM_FN void run(Team& team, int) const {
    const int Q = a.query_count, K = a.candidate_count, F = a.width;
    team.for_each(task.count * Q, [&](int i) {
      const int64_t query = task.first * Q + i, *rows = a.rows + query / Q * K;
      float* d_query = offset_or_null(a.d_queries, query * F);
      if (d_query) Team::along(F, [&](auto lanes) { lanes.store(d_query, Vec{}); });
      for (int k = 0; k < K; ++k) {
        const float* row = a.table + checked(team, rows[k], a.table_rows, kBadRow) * F;
        if (d_query) {
          const float d = a.d_scores[query * K + k];
          Team::along(F, [&](auto lanes) { lanes.add(d_query, d * lanes.load(row)); });
        } else {
          a.scores[query * K + k] = dot<Team>(a.queries + query * F, row, F);
        }
      }
    });
  }

 private:
  const MatchArgs& a;
  const Task task;
};

}  // namespace repro

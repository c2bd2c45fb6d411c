// Kernels are written once, against a team: one thread with SIMD on a CPU, a block on a GPU.
//
// Every member of a team makes every call below, and each call ends with all of them done.
//
//   for_each(count, body(i))
//   for_each(rows, columns, body(i, lanes))     `lanes` loads and stores a vector of a row
//   down_columns(rows, columns, body(i, lanes))             the same, for narrow rows
//   for_each(rows, columns, value(i, lanes), finish(i, lanes, value))   the same, for costly values
//   sum(rows, columns, value(i, lanes), finish(lanes, total))
//   scatter(rows, columns, target(i), value(i, lanes))      adds to rows, in the order of i
//   compact(count, key(i), place(i, slot, is_first))        numbers the items that have a key
//   prepare(operand, values, transposed)                    readies weights for `multiply`
//   multiply(rows, left, operand, start, out)               out(i) = start(i) + left(i) operand
//   accumulate(depth, left, m, right, n, out)               out += left' right
//   expect(start, end)                                      a hint of the memory needed next
//
// `compact` may give equal keys one slot. A team that does so takes items in order, so that they
// can add to their slot. Within a body, `Team::along(columns, body(lanes))` walks one row.
//
// A kernel is a class with phases. An even one is done once for a run, and an odd one for each of
// its parts. A team shares one instance. No sum's order depends on who does what.
#pragma once

#include "common/args.h"
#include "common/memory.h"

namespace repro {

constexpr int kMostPhases = 5;

struct Task {
  int64_t run;
  int part, count;  // the part's number and size
  int64_t first;    // its first item, counted through the whole cohort

  REPRO_SHARED_FN Task(const Work& work, int64_t run, int part)
      : run(run),
        part(part),
        count(lesser(work.part_size, work.batch - part * work.part_size)),
        first(run * work.batch + part * work.part_size) {}
};

// A right-hand matrix, in whatever form its team multiplies by.
struct Operand {
  float* data;
  int depth, columns;
};

template <class Team, class Args>
class Kernel;

// The bytes of one run's shared memory, and of one part's local memory and tape.
template <class Team, class Args>
Memory measure(const Args& args) {
  Memory memory;
  const Kernel<Team, Args> kernel(args, Task(args.work, 0, 0), memory);
  return memory;
}

template <class Team>
REPRO_TEAM_FN void clear(Team& team, float* values, int64_t count) {
  team.for_each(1, count, [=](int, auto lanes) { lanes.store(values, typename Team::Vec{}); });
}

template <class Team, class From, class To>
REPRO_TEAM_FN void copy(Team& team, int rows, int columns, From from, To to) {
  team.for_each(rows, columns, [=](int i, auto lanes) { lanes.store(to(i), lanes.load(from(i))); });
}

template <class Team>
REPRO_SHARED_FN float dot(const float* a, const float* b, int count) {
  typename Team::Vec products{};
  Team::along(count, [&](auto lanes) { products += lanes.load(a) * lanes.load(b); });
  return Team::Math::first(Team::Math::total(products));
}

// An index that is safe to use: one outside 0 to `limit` is reported, and replaced.
template <class Team>
REPRO_TEAM_FN int64_t checked(Team& team, int64_t index, int64_t limit, Fault fault) {
  if (index >= 0 && index < limit) return index;
  team.report(fault);
  return 0;
}

}  // namespace repro

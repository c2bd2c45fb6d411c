// The team of common/task.h, as one thread with SIMD.
#pragma once

#include <algorithm>
#include <type_traits>

#include "cpu/backend.h"
#include "cpu/math.h"

namespace repro::cpu::REPRO_ISA {

class Team {
 public:
  using Vec = REPRO_ISA::Vec;
  using Math = REPRO_ISA::Math;

  Team(const Products& products, Scratch& scratch)
      : products_(products),
        scratch_(scratch),
        aids_{scratch.packing.at_least<float>(kPackingWords), {}} {}

  Fault fault = kNoFault;
  void report(Fault found) { fault = found; }

  template <class Body>
  static REPRO_INLINE void along(int64_t columns, Body body) {
    REPRO_ISA::along(columns, body);
  }

  static REPRO_INLINE void prefetch(const void* line) { __builtin_prefetch(line, 0, 2); }
  static REPRO_INLINE void prefetch_near(const void* line) { __builtin_prefetch(line); }

  void expect(const float* start, const float* end) {
    aids_.upcoming = {reinterpret_cast<const char*>(start), reinterpret_cast<const char*>(end)};
  }

  template <class Body>
  __attribute__((flatten)) void for_each(int count, Body body) {
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class Body>
  __attribute__((flatten)) void for_each(int rows, int64_t columns, Body body) {
    for (int i = 0; i < rows; ++i) along(columns, [&](auto lanes) { body(i, lanes); });
  }

  // Several rows' long chains of arithmetic go side by side, where one would stall the core.
  template <class Value, class Finish>
  __attribute__((flatten)) void for_each(int rows, int64_t columns, Value value, Finish finish) {
    int i = 0;
    for (; i + 4 <= rows; i += 4) {
      along(columns, [&](auto lanes) {
        const auto a = value(i, lanes), b = value(i + 1, lanes), c = value(i + 2, lanes),
                   d = value(i + 3, lanes);
        finish(i, lanes, a), finish(i + 1, lanes, b), finish(i + 2, lanes, c),
            finish(i + 3, lanes, d);
      });
    }
    for (; i < rows; ++i) along(columns, [&](auto lanes) { finish(i, lanes, value(i, lanes)); });
  }

  template <class Body>
  __attribute__((flatten)) void down_columns(int rows, int64_t columns, Body body) {
    along(columns, [&](auto lanes) {
      for (int i = 0; i < rows; ++i) body(i, lanes);
    });
  }

  template <class Value, class Finish>
  __attribute__((flatten)) void sum(int rows, int columns, Value value, Finish finish) {
    along(columns, [&](auto lanes) {
      Vec even{}, odd{};
      int i = 0;
      for (; i + 1 < rows; i += 2) even += value(i, lanes), odd += value(i + 1, lanes);
      finish(lanes, i < rows ? even + odd + value(i, lanes) : even + odd);
    });
  }

  template <class Target, class Value>
  __attribute__((flatten)) void scatter(int rows, int64_t columns, Target target, Value value) {
    for (int i = 0; i < rows; ++i) {
      float* to = target(i);
      along(columns, [&](auto lanes) { lanes.add(to, value(i, lanes)); });
    }
  }

  // Equal keys always share a slot. They are found in an open hash table.
  template <class Key, class Place>
  __attribute__((flatten)) int compact(int count, Key key_of, Place place) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    int bits = 3;
    while ((1 << bits) < 8 * count) ++bits;
    int64_t* keys = scratch_.keys.at_least<int64_t>(count);
    int32_t* slots = scratch_.slots.at_least<int32_t>(1 << bits);
    std::fill_n(slots, 1 << bits, kNone);
    int used = 0;
    for (int i = 0; i < count; ++i) {
      const int64_t key = key_of(i);
      if (key == kNone) continue;
      uint64_t at = key * kGoldenRatio >> (64 - bits);
      while (slots[at] != kNone && keys[slots[at]] != key) at = (at + 1) & ((1 << bits) - 1);
      const bool is_first = slots[at] == kNone;
      if (is_first) keys[used] = key, slots[at] = used++;
      place(i, slots[at], is_first);
    }
    return used;
  }

  static Operand operand(Arena& arena, int depth, int columns) {
    return {arena.array<float>(depth * round_up(columns, kLanes)), depth, columns};
  }

  void prepare(const Operand& operand, const float* values, bool transposed) {
    products_.prepare(operand, values, transposed);
  }

  template <class Left, class Start, class Out>
  void multiply(int rows, Left left, const Operand& right, Start start, Out out) {
    const ElementOf<Left>* lefts[kBlockRows];
    const float* starts[kBlockRows];
    float* outs[kBlockRows];
    for (int done = 0; done < rows; done += kBlockRows) {
      const int count = std::min(kBlockRows, rows - done);
      for (int i = 0; i < count; ++i) {
        lefts[i] = left(done + i), starts[i] = start(done + i), outs[i] = out(done + i);
      }
      products_for(*lefts).multiply(count, lefts, right, starts, outs, aids_);
    }
  }

  template <class Left, class Right>
  void accumulate(int depth, Left left, int m, Right right, int n, float* out) {
    const ElementOf<Left>* lefts[kBlockRows];
    const float* rights[kBlockRows];
    for (int done = 0; done < depth; done += kBlockRows) {
      const int count = std::min(kBlockRows, depth - done);
      for (int k = 0; k < count; ++k) lefts[k] = left(done + k), rights[k] = right(done + k);
      products_for(*lefts).accumulate(count, lefts, m, rights, n, out, aids_);
    }
  }

 private:
  template <class RowAt>
  using ElementOf = std::remove_pointer_t<std::invoke_result_t<RowAt, int>>;

  const RowProducts<float>& products_for(const float*) const { return products_.floats; }
  const RowProducts<uint8_t>& products_for(const uint8_t*) const { return products_.bytes; }

  const Products& products_;
  Scratch& scratch_;
  Aids aids_;
};

}  // namespace repro::cpu::REPRO_ISA

// The team of common/task.h, as a block. Each thread has one lane, and no sum uses atomics.
#pragma once

#include <cuda_runtime.h>

#include "common/task.h"

#ifndef REPRO_BLOCK_THREADS
#define REPRO_BLOCK_THREADS 256
#endif

namespace repro::cuda {

constexpr int kThreads = REPRO_BLOCK_THREADS;

// Holds one of the faults met since the host last read it.
__device__ int fault_flag = kNoFault;

struct Math {
  static REPRO_SHARED_FN float splat(float x) { return x; }
  static REPRO_SHARED_FN float first(float x) { return x; }
  static REPRO_SHARED_FN float total(float x) { return x; }
  static REPRO_SHARED_FN float largest(float x) { return x; }
  static REPRO_SHARED_FN float at_least(float x, float low) { return low > x ? low : x; }
  static REPRO_SHARED_FN float at_most(float x, float high) { return high < x ? high : x; }
  static REPRO_SHARED_FN float sqrt(float x) { return sqrtf(x); }
  static REPRO_SHARED_FN float exp(float x) { return expf(x); }
  static REPRO_SHARED_FN float log(float x) { return logf(x); }
  static REPRO_SHARED_FN float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }
  static REPRO_SHARED_FN float tanh(float x) { return tanhf(x); }
  static REPRO_SHARED_FN float squash(float x, float slope) {
    return slope == 2 ? tanh(x) : sigmoid(x);
  }
};

struct Lane {
  int64_t column;

  REPRO_SHARED_FN float load(const float* row) const { return row[column]; }
  REPRO_SHARED_FN void store(float* row, float v) const { row[column] = v; }
  REPRO_SHARED_FN void add(float* row, float v) const { row[column] += v; }
  REPRO_SHARED_FN float only(float v, float) const { return v; }
  REPRO_SHARED_FN int count_at_most(float v, float limit) const { return v <= limit; }
  REPRO_SHARED_FN int first_above(float v, float limit) const { return v > limit ? column : kNone; }
};

class Team {
 public:
  using Vec = float;
  using Math = cuda::Math;

  // `marks` is shared memory, one for each thread.
  __device__ Team(bool rounded, bool* marks) : rounded_(rounded), marks_(marks) {}

  __device__ void report(Fault fault) const { atomicMax(&fault_flag, int{fault}); }

  template <class Body>
  static REPRO_SHARED_FN void along(int64_t columns, Body body) {
    for (int64_t column = 0; column < columns; ++column) body(Lane{column});
  }

  static REPRO_SHARED_FN void prefetch(const void*) {}
  static REPRO_SHARED_FN void prefetch_near(const void*) {}
  __device__ void expect(const float*, const float*) const {}

  template <class Body>
  __device__ void for_each(int64_t count, Body body) {
    for (int64_t i = threadIdx.x; i < count; i += kThreads) body(i);
    __syncthreads();
  }

  template <class Body>
  __device__ void for_each(int rows, int64_t columns, Body body) {
    for_each(rows * columns, [&](int64_t i) { body(i / columns, Lane{i % columns}); });
  }

  template <class Value, class Finish>
  __device__ void for_each(int rows, int64_t columns, Value value, Finish finish) {
    for_each(rows, columns, [&](int i, Lane lane) { finish(i, lane, value(i, lane)); });
  }

  template <class Body>
  __device__ void down_columns(int rows, int64_t columns, Body body) {
    for_each(rows, columns, body);
  }

  template <class Value, class Finish>
  __device__ void sum(int rows, int columns, Value value, Finish finish) {
    for_each(columns, [&](int column) {
      float total = 0;
      for (int i = 0; i < rows; ++i) total += value(i, Lane{column});
      finish(Lane{column}, total);
    });
  }

  template <class Target, class Value>
  __device__ void scatter(int rows, int64_t columns, Target target, Value value) {
    for_each(columns, [&](int64_t column) {
      for (int i = 0; i < rows; ++i) target(i)[column] += value(i, Lane{column});
    });
  }

  // No two items share a slot.
  template <class Key, class Place>
  __device__ int compact(int count, Key key_of, Place place) {
    int used = 0;
    for (int done = 0; done < count; done += kThreads) {
      const int own = threadIdx.x, i = done + own;
      for_each(kThreads, [&](int) { marks_[own] = i < count && key_of(i) != kNone; });
      for_each(kThreads, [&](int) {
        int slot = used;
        for (int other = 0; other < kThreads; ++other) {
          slot += other < own && marks_[other], used += marks_[other];
        }
        if (marks_[own]) place(i, slot, true);
      });
    }
    return used;
  }

  static REPRO_SHARED_FN Operand operand(Arena& arena, int depth, int columns) {
    return {arena.array<float>(int64_t{depth} * columns), depth, columns};
  }

  __device__ void prepare(const Operand& operand, const float* values, bool transposed) {
    for_each(operand.depth, operand.columns, [&](int64_t k, Lane lane) {
      const int64_t at = k * operand.columns + lane.column;
      operand.data[at] = round(values[transposed ? lane.column * operand.depth + k : at]);
    });
  }

  template <class Left, class Start, class Out>
  __device__ void multiply(int rows, Left left, const Operand& right, Start start, Out out) {
    product(
        rows, right.columns, right.depth, [&](int i, int k) { return round(left(i)[k]); },
        [&](int64_t k, int j) { return right.data[k * right.columns + j]; },
        [&](int i, int j, float sum) { out(i)[j] = start(i) ? start(i)[j] + sum : sum; });
  }

  template <class Left, class Right>
  __device__ void accumulate(int depth, Left left, int m, Right right, int n, float* out) {
    product(
        m, n, depth, [&](int i, int k) { return round(left(k)[i]); },
        [&](int k, int j) { return round(right(k)[j]); },
        [&](int64_t i, int j, float sum) { out[i * n + j] += sum; });
  }

 private:
  static constexpr int kTileRows = 8;

  __device__ float round(float x) const {
    if (!rounded_ || x != x) return x;
    const unsigned bits = __float_as_uint(x);
    return __uint_as_float((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
  }

  // A thread sums a column of a few rows, so a warp reads adjacent b and the same a.
  template <class A, class B, class Finish>
  __device__ void product(int m, int n, int depth, A a, B b, Finish finish) {
    for_each(groups_of(m, kTileRows), n, [&](int tile, Lane lane) {
      const int first = tile * kTileRows;
      float sums[kTileRows] = {};
      for (int k = 0; k < depth; ++k) {
        const float right = b(k, lane.column);
        for (int r = 0; r < kTileRows; ++r) sums[r] += a(lesser(first + r, m - 1), k) * right;
      }
      for (int r = 0; r < kTileRows; ++r) {
        if (first + r < m) finish(first + r, lane.column, sums[r]);
      }
    });
  }

  const bool rounded_;
  bool* const marks_;
};

}  // namespace repro::cuda

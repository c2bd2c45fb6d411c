// A warp's tile of a matrix product, on tensor cores or in plain arithmetic.
//
// Both keep their sums as `mma` does. Of each 16 x 8 of them a lane has four: rows `group` and
// `group` + 8, at columns `pair` and `pair` + 1.
#pragma once

#include "common/task.h"
#include "cuda/ptx.cuh"

namespace repro::cuda {

constexpr int kWarp = 32;

enum class Arithmetic { kFloat32, kRounded, kTensorCores };

struct Seat {
  int group, pair;

  __device__ __forceinline__ explicit Seat(int lane) : group(lane / 4), pair(lane % 4 * 2) {}

  // The depths of a lane's four operands, among 16.
  __device__ __forceinline__ int depth(int e) const { return pair + e % 2 + e / 2 * 8; }
};

__device__ __forceinline__ float operand_of(float x, Arithmetic how) {
  if (how == Arithmetic::kFloat32) return x;
  return __uint_as_float(uint32_t{Bfloat16::of(__float_as_uint(x)).bits} << 16);
}

// For tensor cores an operand is stored as each lane will hold it: [columns / 8, depth / 16, lane].
struct alignas(8) Fragment {
  uint32_t pairs[2];
};

REPRO_SHARED_FN int64_t fragment_count(int depth, int columns) {
  return groups_of(columns, 8) * groups_of(depth, 16) * kWarp;
}

// `value(k, j)` is asked only within the operand.
template <class Value>
__device__ __forceinline__ Fragment fragment_at(int64_t index, const Operand& of, Value value) {
  const Seat seat(index % kWarp);
  const int steps = groups_of(of.depth, 16), tile = index / kWarp;
  const int j = tile / steps * 8 + seat.group;
  float x[4];
#pragma unroll
  for (int e = 0; e < 4; ++e) {
    const int k = tile % steps * 16 + seat.depth(e);
    x[e] = k < of.depth && j < of.columns ? value(k, j) : 0.0f;
  }
  return {{bfloat16_pair(x[0], x[1]), bfloat16_pair(x[2], x[3])}};
}

// One of a lane's two rows. Past the last, `out` is null; and without a start, that is.
template <class Value>
struct RowOf {
  const Value* left;
  const float* start;
  float* out;
};

constexpr int kWideRows = 16, kWideColumns = 64;

// Not inlined: one copy then serves every layer, and does not share registers with any.
template <class Value>
__device__ __noinline__ void multiply_tile(RowOf<Value> upper, RowOf<Value> lower, Operand right,
                                           int first_column, Arithmetic how) {
  constexpr int kAcross = kWideColumns / 8;
  const int lane = threadIdx.x % kWarp, columns = right.columns - first_column;
  const Seat seat(lane);
  float sums[kAcross][4] = {};
  if (kHasTensorCores && how == Arithmetic::kTensorCores) {
    const int steps = groups_of(right.depth, 16);
    const Fragment* fragments =
        reinterpret_cast<const Fragment*>(right.data) + int64_t{first_column / 8} * steps * kWarp;
    for (int step = 0; step < steps; ++step) {
      float x[2][4];
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        const int k = 16 * step + seat.depth(e);
        x[0][e] = k < right.depth ? upper.left[k] : 0,
        x[1][e] = k < right.depth ? lower.left[k] : 0;
      }
      const uint32_t a[4] = {bfloat16_pair(x[0][0], x[0][1]), bfloat16_pair(x[1][0], x[1][1]),
                             bfloat16_pair(x[0][2], x[0][3]), bfloat16_pair(x[1][2], x[1][3])};
      Fragment b[kAcross] = {};
#pragma unroll
      for (int q = 0; q < kAcross; ++q) {
        if (8 * q < columns) b[q] = fragments[(q * steps + step) * kWarp + lane];
      }
#pragma unroll
      for (int q = 0; q < kAcross; ++q) {
        if (8 * q < columns) mma(sums[q], a, b[q].pairs);
      }
    }
  } else {
    for (int k = 0; k < right.depth; ++k) {
      const float a[2] = {operand_of(upper.left[k], how), operand_of(lower.left[k], how)};
      const float* row = right.data + int64_t{k} * right.columns + first_column;
#pragma unroll
      for (int e = 0; e < 2 * kAcross; ++e) {
        const int j = e / 2 * 8 + seat.pair + e % 2;
        const float b = j < columns ? row[j] : 0;
        sums[e / 2][e % 2] += a[0] * b, sums[e / 2][2 + e % 2] += a[1] * b;
      }
    }
  }
  // All are loaded before any is stored. They may be one array, so else each would wait its turn.
  const auto each = [&](auto body) {
#pragma unroll
    for (int e = 0; e < 4 * kAcross; ++e) {
      const int j = e / 4 * 8 + seat.pair + e % 2;
      const RowOf<Value>& row = e % 4 < 2 ? upper : lower;
      if (row.out && j < columns) body(row, first_column + j, sums[e / 4][e % 4]);
    }
  };
  each([](const RowOf<Value>& row, int j, float& sum) { sum += row.start ? row.start[j] : 0; });
  each([](const RowOf<Value>& row, int j, float& sum) { row.out[j] = sum; });
}

constexpr int kSquare = 32;

// Adds left' right to the square of `out` [m, n] that starts at row `top` and column `side`.
template <class Left, class Right>
__device__ __noinline__ void accumulate_tile(int depth, Left left, int m, int top, Right right,
                                             int n, int side, float* out, Arithmetic how) {
  constexpr int kEighths = kSquare / 8;
  const Seat seat(threadIdx.x % kWarp);
  const auto row_at = [=](int r) { return top + 8 * r + seat.group; };
  const auto column_at = [=](int c) { return side + c / 2 * 8 + seat.pair + c % 2; };
  float sums[kEighths / 2][kEighths][4] = {};
  const auto sum_at = [&](int r, int c) -> float& { return sums[r / 2][c / 2][r % 2 * 2 + c % 2]; };
  if (kHasTensorCores && how == Arithmetic::kTensorCores) {
    for (int first = 0; first < depth; first += 16) {
      float x[kEighths][4], y[kEighths][4];
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        const int k = first + seat.depth(e);
        const auto* xs = left(k < depth ? k : 0);
        const auto* ys = right(k < depth ? k : 0);
#pragma unroll
        for (int r = 0; r < kEighths; ++r) {
          const int j = side + 8 * r + seat.group;
          x[r][e] = k < depth && row_at(r) < m ? xs[row_at(r)] : 0;
          y[r][e] = k < depth && j < n ? ys[j] : 0;
        }
      }
#pragma unroll
      for (int p = 0; p < kEighths / 2; ++p) {
        const float *u = x[2 * p], *l = x[2 * p + 1];
        const uint32_t a[4] = {bfloat16_pair(u[0], u[1]), bfloat16_pair(l[0], l[1]),
                               bfloat16_pair(u[2], u[3]), bfloat16_pair(l[2], l[3])};
#pragma unroll
        for (int q = 0; q < kEighths; ++q) {
          const uint32_t b[2] = {bfloat16_pair(y[q][0], y[q][1]), bfloat16_pair(y[q][2], y[q][3])};
          if (top + 16 * p < m && side + 8 * q < n) mma(sums[p][q], a, b);
        }
      }
    }
  } else {
    for (int k = 0; k < depth; ++k) {
      const auto* xs = left(k);
      const auto* ys = right(k);
      float x[kEighths];
#pragma unroll
      for (int r = 0; r < kEighths; ++r) x[r] = row_at(r) < m ? operand_of(xs[row_at(r)], how) : 0;
#pragma unroll
      for (int c = 0; c < 2 * kEighths; ++c) {
        const float y = column_at(c) < n ? operand_of(ys[column_at(c)], how) : 0;
#pragma unroll
        for (int r = 0; r < kEighths; ++r) sum_at(r, c) += x[r] * y;
      }
    }
  }
  const auto each = [&](auto body) {
#pragma unroll
    for (int e = 0; e < 2 * kEighths * kEighths; ++e) {
      const int r = e / (2 * kEighths), c = e % (2 * kEighths);
      if (row_at(r) < m && column_at(c) < n) {
        body(out[int64_t{row_at(r)} * n + column_at(c)], sum_at(r, c));
      }
    }
  };
  each([](const float& total, float& sum) { sum += total; });
  each([](float& total, const float& sum) { total = sum; });
}

}  // namespace repro::cuda

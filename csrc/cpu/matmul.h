// A matrix product for small sizes, with gathers and activations fused in.
#pragma once

#include "cpu/scratch.h"

namespace repro::cpu::REPRO_ISA {

constexpr int kMaxTileRows = 12;

// One tile of the result, held in registers. Rows past `m` repeat the last and are dropped.
template <int kRows, int kVectors, class A, class Start, class Finish>
REPRO_INLINE void multiply_tile(int i0, int j0, int m, int depth, A a, ConstMatrix b, Start start,
                                Finish finish) {
  Vec sums[kRows][kVectors];
  int row[kRows];
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
    row[r] = kRows > 2 ? i0 + r : std::min(i0 + r, m - 1);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[r][v] = start(row[r], j0 + v * kLanes);
  }
  const float* b_row = b.data + j0;
  for (int64_t k = 0; k < depth; ++k, b_row += b.stride) {
    Vec right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = load(b_row + v * kLanes);
#pragma GCC unroll 16
    for (int r = 0; r < kRows; ++r) {
      const Vec left = splat(a(row[r], k));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] += left * right[v];
    }
  }
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
    if (kRows <= 2 && i0 + r >= m) break;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) finish(row[r], j0 + v * kLanes, sums[r][v]);
  }
}

// All rows of a panel of columns, whose part of `b` stays in the first-level cache.
template <int kVectors, class A, class Start, class Finish>
__attribute__((noinline)) void multiply_panel(int j0, int m, int depth, A a, ConstMatrix b,
                                              Start start, Finish finish) {
  constexpr int kRows = std::min(kAccumulators / kVectors, kMaxTileRows);
  int i = 0;
  for (; i + kRows <= m; i += kRows) {
    multiply_tile<kRows, kVectors>(i, j0, m, depth, a, b, start, finish);
  }
  if constexpr (kRows > 6) {
    for (; i + 4 <= m; i += 4) multiply_tile<4, kVectors>(i, j0, m, depth, a, b, start, finish);
  }
  for (; i < m; i += 2) multiply_tile<2, kVectors>(i, j0, m, depth, a, b, start, finish);
}

// For each row i < m and each vector of columns from j < n, calls
//   finish(i, j, start(i, j) + sum over k < depth of a(i, k) * b[k][j...]).
// The sum always runs in the order of k, so a row's result does not depend on the other rows.
template <class A, class Start, class Finish>
void multiply(int m, int n, int depth, A a, ConstMatrix b, Start start, Finish finish) {
  const int vectors = (n + kLanes - 1) / kLanes;
  const int panels = (vectors + kMaxTileVectors - 1) / kMaxTileVectors;
  for (int panel = 0, done = 0; panel < panels; ++panel) {
    const int width = (vectors - done) / (panels - panel), j = done * kLanes;
    if (width == 1) multiply_panel<1>(j, m, depth, a, b, start, finish);
    if (width == 2) multiply_panel<2>(j, m, depth, a, b, start, finish);
    if constexpr (kMaxTileVectors > 2) {
      if (width == 3) multiply_panel<3>(j, m, depth, a, b, start, finish);
      if (width == 4) multiply_panel<4>(j, m, depth, a, b, start, finish);
    }
    done += width;
  }
}

// The usual arguments of `multiply`.
inline auto plain(ConstMatrix m) {
  return [m](int64_t i, int64_t k) { return m[i][k]; };
}
inline auto transposed(ConstMatrix m) {
  return [m](int64_t i, int64_t k) { return m[k][i]; };
}
inline auto from_zero() {
  return [](int, int) { return Vec{}; };
}
inline auto from_bias(const float* bias) {
  return [bias](int, int j) { return load(bias + j); };
}
inline auto into(Matrix m) {
  return [m](int i, int j, Vec v) { store(m[i] + j, v); };
}
inline auto added_to(Matrix m) {
  return [m](int i, int j, Vec v) { add_to(m[i] + j, v); };
}

}  // namespace repro::cpu::REPRO_ISA

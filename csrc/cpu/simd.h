// Vectors of the instruction set being compiled, whose name is REPRO_ISA.
#pragma once

#include <cstring>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "common/portability.h"

#define REPRO_INLINE inline __attribute__((always_inline))

namespace repro::cpu::REPRO_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
using UnalignedVec = float __attribute__((vector_size(4 * kLanes), aligned(4)));

REPRO_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
REPRO_INLINE void store(float* to, Vec v) { *reinterpret_cast<UnalignedVec*>(to) = v; }
REPRO_INLINE Vec splat(float x) { return x - Vec{}; }

REPRO_INLINE IntVec lane_numbers() {
  IntVec numbers;
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// One bit for each lane in which a is at most b.
REPRO_INLINE unsigned lanes_at_most(Vec a, Vec b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(reinterpret_cast<Vec>(a <= b));
#else
  unsigned found = 0;
  for (int lane = 0; lane < kLanes; ++lane) found |= unsigned{a[lane] <= b[lane]} << lane;
  return found;
#endif
}

// Up to kLanes adjacent columns of a row. Lanes past the row's end load zero, and store nothing.
template <bool kWhole>
struct Lanes {
  int64_t column;
  int count = kLanes;

  REPRO_INLINE unsigned mask() const { return (1u << (kWhole ? kLanes : count)) - 1; }

  REPRO_INLINE Vec load(const float* row) const {
    if constexpr (kWhole) return REPRO_ISA::load(row + column);
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps(mask(), row + column);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(row + column, reinterpret_cast<__m256i>(lane_numbers() < count));
#else
    const float* at = row + column;
    return Vec{at[0], count > 1 ? at[1] : 0, count > 2 ? at[2] : 0, count > 3 ? at[3] : 0};
#endif
  }

  // Rows of bytes are whole vectors long.
  REPRO_INLINE Vec load(const uint8_t* row) const {
    const uint8_t* at = row + column;
#if defined(__AVX512F__)
    const auto wide = _mm512_maskz_cvtepu8_epi32(
        0xFFFF, kWhole ? _mm_loadu_epi8(at) : _mm_maskz_loadu_epi8(mask(), at));
#elif defined(__AVX2__)
    const auto wide = _mm256_cvtepu8_epi32(_mm_loadu_si64(at));
#else
    const IntVec wide{at[0], at[1], at[2], at[3]};
#endif
    return __builtin_convertvector(reinterpret_cast<IntVec>(wide), Vec);
  }

  REPRO_INLINE void store(float* row, Vec v) const {
    if constexpr (kWhole) return REPRO_ISA::store(row + column, v);
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(row + column, mask(), v);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(row + column, reinterpret_cast<__m256i>(lane_numbers() < count), v);
#else
    row[column] = v[0];
    if (count > 1) row[column + 1] = v[1];
    if (count > 2) row[column + 2] = v[2];
    if (count > 3) row[column + 3] = v[3];
#endif
  }

  REPRO_INLINE void store(Bfloat16* row, Vec v) const {
    const Bits bits = reinterpret_cast<Bits>(v);
    for (int lane = 0; lane < count; ++lane) row[column + lane] = Bfloat16::of(bits[lane]);
  }

  REPRO_INLINE void add(float* row, Vec v) const { store(row, load(row) + v); }

  REPRO_INLINE Vec only(Vec v, Vec otherwise) const {
    return kWhole ? v : lane_numbers() < count ? v : otherwise;
  }

  REPRO_INLINE int count_at_most(Vec v, float limit) const {
    return __builtin_popcount(lanes_at_most(v, splat(limit)) & mask());
  }

  // Its column, or kNone.
  REPRO_INLINE int first_above(Vec v, float limit) const {
    const unsigned above = ~lanes_at_most(v, splat(limit)) & mask();
    return above ? column + __builtin_ctz(above) : kNone;
  }
};

template <class Body>
REPRO_INLINE void along(int64_t columns, Body&& body) {
  int64_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) body(Lanes<true>{column});
  if (column < columns) body(Lanes<false>{column, int(columns - column)});
}

// Saturated gates give denormal gradients, which some processors handle very slowly.
class FlushDenormals {
#ifdef __x86_64__
 public:
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace repro::cpu::REPRO_ISA

// Vectors of the instruction set being compiled, and their elementary functions.
#pragma once

#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "common/portability.h"

#define REPRO_INLINE inline __attribute__((always_inline))

namespace repro::cpu::REPRO_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16, kAccumulators = 24, kMaxTileVectors = 4;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kAccumulators = 12, kMaxTileVectors = 2;
#else
constexpr int kLanes = 4, kAccumulators = 8, kMaxTileVectors = 2;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));
using UnalignedVec = float __attribute__((vector_size(4 * kLanes), aligned(4)));

REPRO_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
REPRO_INLINE void store(float* to, Vec v) { *reinterpret_cast<UnalignedVec*>(to) = v; }
REPRO_INLINE void add_to(float* to, Vec v) { store(to, load(to) + v); }
REPRO_INLINE Vec splat(float x) { return x - Vec{}; }

REPRO_INLINE Vec load(const uint8_t* from) {
#if defined(__AVX512F__)
  const auto wide =
      _mm512_maskz_cvtepu8_epi32(0xFFFF, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#elif defined(__AVX2__)
  const auto wide = _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
#else
  const IntVec wide{from[0], from[1], from[2], from[3]};
#endif
  return __builtin_convertvector(reinterpret_cast<IntVec>(wide), Vec);
}

// Both return `x` if it is NaN, so that a diverged run shows.
REPRO_INLINE Vec at_least(Vec x, Vec low) {
#ifdef __AVX512F__
  return _mm512_maskz_max_ps(0xFFFF, low, x);
#else
  return low > x ? low : x;
#endif
}

REPRO_INLINE Vec at_most(Vec x, Vec high) {
#ifdef __AVX512F__
  return _mm512_maskz_min_ps(0xFFFF, high, x);
#else
  return high < x ? high : x;
#endif
}

// Relative error under 3e-7. Inputs are clamped to where the result is a normal number.
REPRO_INLINE Vec exp(Vec x) {
  constexpr float kLimit = 87.0f, kLog2E = 1.44269504f;
  constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  constexpr float kRoundingShift = 0x1.8p23f;  // adding it leaves an integer in the low bits
  x = at_most(at_least(x, splat(-kLimit)), splat(kLimit));
  const Vec shifted = x * kLog2E + kRoundingShift;
  const Vec power = shifted - kRoundingShift;
  const Vec r = x - power * kLn2High - power * kLn2Low;
  Vec series = r * (1.0f / 720) + 1.0f / 120;
  series = series * r + 1.0f / 24;
  series = series * r + 1.0f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.0f;
  series = series * r + 1.0f;
  using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));
  return series * reinterpret_cast<Vec>((reinterpret_cast<Bits>(shifted) + 127) << 23);
}

// For finite x of at least 1, through log m = 2 artanh((m - 1) / (m + 1)) with m near 1.
REPRO_INLINE Vec log(Vec x) {
  constexpr int32_t kSqrtHalfBits = 0x3F3504F3;
  constexpr float kLn2 = 0.693147181f;
  const IntVec bits = reinterpret_cast<IntVec>(x) & 0x7FFFFFFF;
  const IntVec power = (bits - kSqrtHalfBits) >> 23;
  const Vec m = reinterpret_cast<Vec>(bits - power * (1 << 23));
  const Vec s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
  const Vec series = (((s2 * (1.0f / 9) + 1.0f / 7) * s2 + 1.0f / 5) * s2 + 1.0f / 3) * s2 + 1.0f;
  return __builtin_convertvector(power, Vec) * kLn2 + 2.0f * s * series;
}

// The logistic function where `scale` is 1, and tanh where it is 2.
REPRO_INLINE Vec squash(Vec x, Vec scale) {
  return scale / (1.0f + exp(-scale * x)) + (1.0f - scale);
}

REPRO_INLINE Vec tanh(Vec x) { return squash(x, splat(2.0f)); }

REPRO_INLINE float dot(const float* a, const float* b, int count) {
  Vec sums{};
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) sums += load(a + i) * load(b + i);
  float total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += sums[lane];
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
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

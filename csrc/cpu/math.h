// Elementary functions of vectors. Each passes on a NaN, so that a diverged run shows.
#pragma once

#include <utility>

#include "cpu/simd.h"

namespace repro::cpu::REPRO_ISA {

struct Math {
  static REPRO_INLINE Vec splat(float x) { return REPRO_ISA::splat(x); }
  static REPRO_INLINE float first(Vec v) { return v[0]; }

  static REPRO_INLINE Vec at_least(Vec x, Vec low) {
#if defined(__AVX512F__)
    return _mm512_maskz_max_ps(0xFFFF, low, x);
#elif defined(__AVX2__)
    return _mm256_max_ps(low, x);
#else
    return low > x ? low : x;
#endif
  }

  static REPRO_INLINE Vec at_most(Vec x, Vec high) {
#if defined(__AVX512F__)
    return _mm512_maskz_min_ps(0xFFFF, high, x);
#elif defined(__AVX2__)
    return _mm256_min_ps(high, x);
#else
    return high < x ? high : x;
#endif
  }

  // Both give every lane the result. A total may be of lanes that are kApart apart.
  template <int kApart = 1>
  static REPRO_INLINE Vec total(Vec v) {
    return across<kLanes / 2, kApart>(v, [](Vec a, Vec b) { return a + b; });
  }
  static REPRO_INLINE Vec largest(Vec v) {
    return across<kLanes / 2, 1>(v, [](Vec a, Vec b) { return at_least(a, b); });
  }

  static REPRO_INLINE Vec sqrt(Vec x) {
    for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
  }

  static REPRO_INLINE Vec exp(Vec x) { return exp2(x * kLog2E); }

  // The logistic function where `slope` is 1, and tanh where it is 2.
  static REPRO_INLINE Vec squash(Vec x, Vec slope) {
    return slope / (1.0f + exp2(x * (slope * -kLog2E))) + (1.0f - slope);
  }
  static REPRO_INLINE Vec sigmoid(Vec x) { return squash(x, splat(1)); }
  static REPRO_INLINE Vec tanh(Vec x) { return squash(x, splat(2)); }

  // For x over 0, through log m = 2 artanh((m - 1) / (m + 1)) with m near 1.
  static REPRO_INLINE Vec log(Vec x) {
    constexpr int32_t kSqrtHalfBits = 0x3F3504F3;
    constexpr float kLn2 = 0.693147181f;
    const IntVec bits = reinterpret_cast<IntVec>(x) & 0x7FFFFFFF;
    const IntVec power = (bits - kSqrtHalfBits) >> 23;
    const Vec m = reinterpret_cast<Vec>(bits - power * (1 << 23));
    const Vec s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
    const Vec series = (((s2 * (1.0f / 9) + 1.0f / 7) * s2 + 1.0f / 5) * s2 + 1.0f / 3) * s2 + 1.0f;
    return __builtin_convertvector(power, Vec) * kLn2 + 2.0f * s * series;
  }

 private:
  static constexpr float kLog2E = 1.44269504f;

  // Exactly 1 at 0, and 0 far below it. The relative error is under 2e-7.
  static REPRO_INLINE Vec exp2(Vec x) {
#ifdef __AVX512F__
    // Not vreduceps, which on AMD waits for whatever last used its register.
    const Vec f = x - _mm512_maskz_roundscale_ps(0xFFFF, x, _MM_FROUND_FLOOR | _MM_FROUND_NO_EXC);
    return _mm512_maskz_scalef_ps(0xFFFF, power_of_fraction(f), x);
#else
    constexpr float kRoundingShift = 0x1.8p23f;  // adding it leaves an integer in the low bits
    x = at_most(at_least(x, splat(-126.75f)), splat(126.75f));
    const Vec shifted = (x - 0.5f) + kRoundingShift;
    const Vec whole = reinterpret_cast<Vec>((reinterpret_cast<Bits>(shifted) + 127) << 23);
    return power_of_fraction(x - (shifted - kRoundingShift)) * whole;
#endif
  }

  static REPRO_INLINE Vec power_of_fraction(Vec f) {
    const Vec high = (f * 1.8671301e-3f + 9.0170303e-3f) * f + 5.5799913e-2f;
    return ((high * f + 2.4016445e-1f) * f + 6.9315131e-1f) * f + 1.0f;
  }

  template <int kDistance, int kApart, class Combine>
  static REPRO_INLINE Vec across(Vec v, Combine combine) {
    v = combine(v, exchanged<kDistance>(v, std::make_index_sequence<kLanes>{}));
    if constexpr (kDistance > kApart) return across<kDistance / 2, kApart>(v, combine);
    return v;
  }

  template <int kDistance, size_t... kLane>
  static REPRO_INLINE Vec exchanged(Vec v, std::index_sequence<kLane...>) {
    return Vec{v[kLane ^ kDistance]...};
  }
};

}  // namespace repro::cpu::REPRO_ISA

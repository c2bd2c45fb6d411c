// How operands are held and multiplied. A word is 32 bits, with kDepth terms of a sum.
#pragma once

#include "cpu/simd.h"

namespace repro::cpu::REPRO_ISA {

struct Exact {
  static constexpr int kDepth = 1;
  static REPRO_INLINE Vec words(Vec v) { return v; }
  static REPRO_INLINE Vec woven(Vec only, Vec) { return only; }
  static REPRO_INLINE Vec multiply_add(Vec sum, Vec a, Vec b) { return sum + a * b; }
};

#ifdef __AVX512BF16__

struct Bfloat16 {
  static constexpr int kDepth = 2;

  // Each word has two neighbours of the row `low`, `high`.
  static REPRO_INLINE Vec words(Vec low, Vec high) {
    return reinterpret_cast<Vec>(_mm512_cvtne2ps_pbh(high, low));
  }

  // Each word has one lane of both.
  static REPRO_INLINE Vec woven(Vec first, Vec second) {
    const IntVec order = lane_numbers() + ((lane_numbers() + kLanes) << 16);
    return reinterpret_cast<Vec>(_mm512_permutexvar_epi16(
        reinterpret_cast<__m512i>(order), reinterpret_cast<__m512i>(words(first, second))));
  }

  static REPRO_INLINE Vec multiply_add(Vec sum, Vec a, Vec b) {
    return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(b), reinterpret_cast<__m512bh>(a));
  }
};

#else

// The same values, in float32 instructions.
struct Bfloat16 : Exact {
  static REPRO_INLINE Vec words(Vec v) {
    const Bits bits = reinterpret_cast<Bits>(v);
    const Vec rounded = reinterpret_cast<Vec>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
    return v == v ? rounded : v;
  }
  static REPRO_INLINE Vec woven(Vec only, Vec) { return words(only); }
};

#endif

}  // namespace repro::cpu::REPRO_ISA

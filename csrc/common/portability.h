#pragma once

#include <cstdint>

// REPRO_SHARED_FN runs on the host and on a GPU; REPRO_TEAM_FN only where a team does.
#ifdef __CUDACC__
#define REPRO_SHARED_FN __host__ __device__ __forceinline__
#define REPRO_TEAM_FN __device__
#else
#define REPRO_SHARED_FN inline __attribute__((always_inline))
#define REPRO_TEAM_FN
#endif

namespace repro {

constexpr int kEndMark = 0;
constexpr int kNone = -1;

constexpr int kMaxHidden = 800;
constexpr int kMaxAlphabet = 1024;
constexpr int kMaxLength = 64;
constexpr int kMaxBatch = 1 << 20;
constexpr int kMaxWidth = 1 << 18;  // of any other layer
constexpr int kMaxAttributes = 64;
constexpr int kMaxRuns = 65535;  // a CUDA grid's limit on its y axis

constexpr int kLineBytes = 64, kLineFloats = 16;

REPRO_SHARED_FN int64_t groups_of(int64_t count, int64_t size) { return (count + size - 1) / size; }
REPRO_SHARED_FN int64_t round_up(int64_t count, int64_t size) {
  return groups_of(count, size) * size;
}
REPRO_SHARED_FN int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
REPRO_SHARED_FN int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

struct Bfloat16 {
  uint16_t bits;

  // Of a float32's bits: to the nearest, and a tie to the even one.
  static REPRO_SHARED_FN Bfloat16 of(uint32_t bits) {
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    return {uint16_t(is_nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
  }
};

template <class T>
REPRO_SHARED_FN T* offset_or_null(T* data, int64_t offset) {
  return data ? data + offset : nullptr;
}

}  // namespace repro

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

template <class T>
REPRO_SHARED_FN T* offset_or_null(T* data, int64_t offset) {
  return data ? data + offset : nullptr;
}

}  // namespace repro

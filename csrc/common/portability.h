#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define REPRO_SHARED_FN __host__ __device__ __forceinline__
#else
#define REPRO_SHARED_FN inline __attribute__((always_inline))
#endif

namespace repro {

constexpr int kEndMark = 0;

// The first two are what a CUDA block can hold in 96 KB of shared memory.
constexpr int kMaxHidden = 800;
constexpr int kMaxAlphabet = 1024;
constexpr int kMaxLength = 64;
constexpr int kMaxBatch = 1 << 20;
constexpr int kMaxRuns = 65535;  // a CUDA grid's limit on its y and z axes

// Rows are padded to whole cache lines, which are also the widest vectors.
constexpr int kLineFloats = 16;

REPRO_SHARED_FN int64_t padded(int64_t count) {
  return (count + kLineFloats - 1) / kLineFloats * kLineFloats;
}

template <class T>
REPRO_SHARED_FN T* offset_or_null(T* data, int64_t offset) {
  return data ? data + offset : nullptr;
}

}  // namespace repro

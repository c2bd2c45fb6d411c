// Stands in for the CUDA runtime, with blocks of $EMULATED_THREADS threads.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#define __global__
#define __device__
#define __shared__ static
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 blockIdx, blockDim;

#ifdef __SANITIZE_THREAD__
#include "threads.h"
#else
#include "turns.h"
#endif
#include "warps.h"

using cudaStream_t = void*;
using cudaError_t = const char*;
constexpr cudaError_t cudaSuccess = nullptr;
enum { cudaMemcpyDeviceToHost, cudaMemcpyHostToDevice };

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline void atomicMax(int* to, int value) {
  for (int seen = 0; seen < value;) {
    if (__atomic_compare_exchange_n(to, &seen, value, false, 0, 0)) return;
  }
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline cudaError_t cudaGetDevice(int*) { return cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t error) { return error; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

inline cudaError_t cudaMemcpyFromSymbolAsync(int* to, int& symbol, size_t, size_t, int, void*) {
  *to = symbol;
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyToSymbolAsync(int& symbol, const int* from, size_t, size_t, int,
                                           void*) {
  symbol = *from;
  return cudaSuccess;
}

template <class Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Args), Args args) {
  static_assert(sizeof args <= 4096, "a kernel's parameters are limited");
  const char* asked = getenv("EMULATED_THREADS");
  blockDim = asked ? atoi(asked) : config->blockDim.x;
  const dim3 grid = config->gridDim;
  for (unsigned i = 0; i < grid.x * grid.y * grid.z; ++i) {
    blockIdx = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
    if (const cudaError_t error = emulation::run_block([&] { kernel(args); })) return error;
  }
  return cudaSuccess;
}

// Stands in for the CUDA runtime. A block's threads are coroutines that take turns at each
// barrier. Blocks alternate the order of turns, so a missing barrier gives a wrong result.
#pragma once

#include <math.h>
#include <ucontext.h>

#include <algorithm>
#include <functional>
#include <memory>

#define __global__
#define __device__
#define __shared__ static
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define REPRO_BLOCK_THREADS 24  // few enough to be quick, and a divisor of no usual size

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx;

using cudaStream_t = void*;
using cudaError_t = const char*;
constexpr cudaError_t cudaSuccess = nullptr;
enum { cudaMemcpyDeviceToHost, cudaMemcpyHostToDevice };

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

namespace emulation {

constexpr size_t kStackBytes = 64 * 1024;

struct Thread {
  ucontext_t context;
  char stack[kStackBytes];
  bool finished;
};

inline ucontext_t scheduler;
inline std::unique_ptr<Thread[]> threads;
inline std::function<void()> body;
inline bool backwards = false;

inline void run_thread() {
  body();
  threads[threadIdx.x].finished = true;
}

inline cudaError_t run_block(unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    Thread& thread = threads[i];
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, kStackBytes};
    thread.context.uc_link = &scheduler;
    thread.finished = false;
    makecontext(&thread.context, run_thread, 0);
  }
  backwards = !backwards;
  for (unsigned finished = 0; finished < count;) {
    for (unsigned turn = 0; turn < count; ++turn) {
      threadIdx.x = backwards ? count - 1 - turn : turn;
      swapcontext(&scheduler, &threads[threadIdx.x].context);
      finished += threads[threadIdx.x].finished;
    }
    if (finished != 0 && finished != count) return "some threads skipped a barrier";
  }
  return cudaSuccess;
}

}  // namespace emulation

inline void __syncthreads() {
  swapcontext(&emulation::threads[threadIdx.x].context, &emulation::scheduler);
}

inline void atomicMax(int* address, int value) { *address = std::max(*address, value); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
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
  using namespace emulation;
  static_assert(sizeof args <= 4096, "a kernel's parameters are limited");
  const dim3 grid = config->gridDim;
  threads.reset(new Thread[config->blockDim.x]);
  body = [&] { kernel(args); };
  for (unsigned i = 0; i < grid.x * grid.y * grid.z; ++i) {
    blockIdx = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
    if (const cudaError_t error = run_block(config->blockDim.x)) return error;
  }
  return cudaSuccess;
}

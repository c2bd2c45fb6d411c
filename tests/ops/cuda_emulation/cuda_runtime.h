// Stands in for the CUDA runtime. A block's threads are coroutines that take turns at each
// barrier. Blocks alternate the order of turns, so a missing barrier gives a wrong result.
#pragma once

#include <math.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __align__(bytes)
#define __launch_bounds__(threads)

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx;

using cudaStream_t = void*;
using cudaError_t = const char*;
constexpr cudaError_t cudaSuccess = nullptr;
enum {
  cudaMemcpyDeviceToHost,
  cudaMemcpyHostToDevice,
  cudaFuncAttributeMaxDynamicSharedMemorySize
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

constexpr size_t kEmulatedSharedBytes = 128 * 1024;
namespace repro::cuda {
extern float shared_memory[];
}

namespace emulation {

constexpr size_t kStackBytes = 32 * 1024;
constexpr unsigned char kPoison = 0xFF;  // as a float, NaN

struct Thread {
  ucontext_t context;
  char stack[kStackBytes];
  bool finished;
};

inline ucontext_t scheduler;
inline std::unique_ptr<Thread[]> threads;
inline std::function<void()> body;
inline std::vector<void*> allowed_large_shared;
inline bool backwards = false;

inline void run_thread() {
  body();
  threads[threadIdx.x].finished = true;
}

inline cudaError_t run_block(unsigned count, size_t shared_bytes) {
  auto* shared = reinterpret_cast<unsigned char*>(repro::cuda::shared_memory);
  std::memset(shared, kPoison, kEmulatedSharedBytes);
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
  const bool untouched = std::all_of(shared + shared_bytes, shared + kEmulatedSharedBytes,
                                     [](unsigned char byte) { return byte == kPoison; });
  return untouched ? cudaSuccess : "a block wrote past its shared memory";
}

}  // namespace emulation

inline void __syncthreads() {
  swapcontext(&emulation::threads[threadIdx.x].context, &emulation::scheduler);
}

inline void atomicMax(int* address, int value) { *address = std::max(*address, value); }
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
cudaError_t cudaFuncSetAttribute(void (*kernel)(Args), int, int) {
  emulation::allowed_large_shared.push_back(reinterpret_cast<void*>(kernel));
  return cudaSuccess;
}

template <class Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Args), Args args) {
  using namespace emulation;
  const bool allowed = std::count(allowed_large_shared.begin(), allowed_large_shared.end(),
                                  reinterpret_cast<void*>(kernel));
  if (config->dynamicSmemBytes > (allowed ? 99 : 48) * 1024) return "too much shared memory";
  const dim3 grid = config->gridDim;
  threads.reset(new Thread[config->blockDim.x]);
  body = [&] { kernel(args); };
  for (unsigned i = 0; i < grid.x * grid.y * grid.z; ++i) {
    blockIdx = {i % grid.x, i / grid.x % grid.y, i / grid.x / grid.y};
    if (const cudaError_t error = run_block(config->blockDim.x, config->dynamicSmemBytes)) {
      return error;
    }
  }
  return cudaSuccess;
}

// Launching kernels, and hearing of bad input without waiting for them.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "common/args.h"

namespace repro::cuda {

constexpr int kThreads = 256;
constexpr size_t kDefaultSharedBytes = 48 * 1024, kMaxSharedBytes = 96 * 1024;

extern __shared__ __align__(16) float shared_memory[];

// Holds one of the faults met since the host last read it.
__device__ int fault_flag = kNoFault;

__device__ __forceinline__ void report(Fault fault) { atomicMax(&fault_flag, int{fault}); }

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

inline unsigned blocks_for(int64_t count, int per_block) {
  return static_cast<unsigned>((count + per_block - 1) / per_block);
}

template <class Args>
void launch(void (*kernel)(Args), dim3 grid, size_t shared_bytes, cudaStream_t stream,
            const Args& args) {
  if (shared_bytes > kDefaultSharedBytes) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(kMaxSharedBytes)));
  }
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, args));
}

inline Fault take_fault(cudaStream_t stream) {
  int fault = kNoFault;
  const int none = kNoFault;
  check(cudaMemcpyFromSymbolAsync(&fault, fault_flag, sizeof fault, 0, cudaMemcpyDeviceToHost,
                                  stream));
  check(cudaMemcpyToSymbolAsync(fault_flag, &none, sizeof none, 0, cudaMemcpyHostToDevice, stream));
  check(cudaStreamSynchronize(stream));
  return static_cast<Fault>(fault);
}

}  // namespace repro::cuda

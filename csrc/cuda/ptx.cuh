// The two instructions that CUDA C++ has no plain call for. The emulator has its own.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace repro::cuda {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool kHasTensorCores = false;  // none that take bfloat16
#else
constexpr bool kHasTensorCores = true;
#endif

#ifdef __CUDACC__
// Rounded to bfloat16, with the first in the low half.
__device__ __forceinline__ uint32_t bfloat16_pair(float first, float second) {
  uint32_t pair = 0;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
#endif
  return pair;
}

// A warp's 16 x 8 sums gain a 16 x 16 matrix times a 16 x 8 one.
__device__ __forceinline__ void mma(float (&sums)[4], const uint32_t (&a)[4],
                                    const uint32_t (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}
#endif

}  // namespace repro::cuda

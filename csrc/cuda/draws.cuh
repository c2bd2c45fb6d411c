// Uniform numbers and episodes, for a whole cohort in one launch. The grid's y axis is the run.
#pragma once

#include "common/episode.h"
#include "cuda/launch.cuh"

namespace repro::cuda {

constexpr int kUniformsPerThread = 4;  // one Philox block

__device__ __forceinline__ int64_t thread_in_run() {
  return int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

__global__ void uniform_kernel(UniformArgs a) {
  const int64_t run = blockIdx.y, first = thread_in_run() * kUniformsPerThread;
  UniformStream stream(a.keys + 2 * run, *a.step, a.purpose);
  for (int64_t i = first; i < first + kUniformsPerThread && i < a.count; ++i) {
    a.out[run * a.count + i] = stream.at(i);
  }
}

__global__ void episodes_kernel(EpisodeArgs a) {
  if (thread_in_run() >= a.batch) return;
  if (const Fault fault = draw_episode(a, blockIdx.y, thread_in_run())) report(fault);
}

}  // namespace repro::cuda

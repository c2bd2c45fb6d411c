// A block's threads as real ones, for ThreadSanitizer to watch.
#pragma once

#include <pthread.h>

#include <functional>
#include <thread>
#include <vector>

inline thread_local dim3 threadIdx;

namespace emulation {

inline pthread_barrier_t barriers[1 + 32];  // the block's, and then each warp's

inline void meet_warp() { pthread_barrier_wait(&barriers[1 + threadIdx.x / 32]); }

inline const char* run_block(std::function<void()> work) {
  for (auto& own : barriers)
    pthread_barrier_init(&own, nullptr, &own == barriers ? blockDim.x : 32);
  std::vector<std::thread> threads;
  for (unsigned i = 0; i < blockDim.x; ++i) threads.emplace_back([&, i] { threadIdx = i, work(); });
  for (std::thread& thread : threads) thread.join();
  for (auto& own : barriers) pthread_barrier_destroy(&own);
  return nullptr;
}

}  // namespace emulation

inline void __syncthreads() { pthread_barrier_wait(&emulation::barriers[0]); }

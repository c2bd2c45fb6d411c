// A block's threads as coroutines. Each warp runs on to the block's next barrier before another
// starts, and the order of turns changes from block to block, so a missing barrier shows.
#pragma once

#include <ucontext.h>

#include <functional>

inline dim3 threadIdx;

namespace emulation {

enum class Stop { kWarp, kBlock, kEnd };

struct Thread {
  ucontext_t context;
  char stack[64 * 1024];
  Stop stop;
};

inline ucontext_t scheduler;
inline Thread threads[1024];
inline std::function<void()> body;
inline unsigned blocks_run = 0;

inline void stop_at(Stop stop) {
  threads[threadIdx.x].stop = stop;
  swapcontext(&threads[threadIdx.x].context, &scheduler);
}

inline void meet_warp() { stop_at(Stop::kWarp); }

inline const char* run_block(std::function<void()> work) {
  body = work;
  for (unsigned i = 0; i < blockDim.x; ++i) {
    getcontext(&threads[i].context);
    threads[i].context.uc_stack = {threads[i].stack, 0, sizeof threads[i].stack};
    makecontext(&threads[i].context, [] { body(), stop_at(Stop::kEnd); }, 0);
  }
  const unsigned warps = blockDim.x / 32, order = blocks_run++;
  const unsigned lane_mask = order % 3 == 2 ? 21 : order % 3 * 31;  // up, down, or mixed
  do {
    for (unsigned turn = 0; turn < warps; ++turn) {
      const unsigned first = 32 * (order % 2 ? warps - 1 - turn : turn);
      do {
        for (unsigned lane = 0; lane < 32; ++lane) {
          threadIdx.x = first + (lane ^ lane_mask);
          swapcontext(&scheduler, &threads[threadIdx.x].context);
        }
        for (unsigned i = first; i < first + 32; ++i) {
          if (threads[i].stop != threads[first].stop) return "a warp's lanes have parted";
        }
      } while (threads[first].stop == Stop::kWarp);
    }
    for (unsigned i = 0; i < blockDim.x; ++i) {
      if (threads[i].stop != threads[0].stop) return "some threads skipped a barrier";
    }
  } while (threads[0].stop != Stop::kEnd);
  return nullptr;
}

}  // namespace emulation

inline void __syncthreads() { emulation::stop_at(emulation::Stop::kBlock); }

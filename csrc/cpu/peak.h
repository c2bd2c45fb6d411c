// One core's highest rate of arithmetic, from which `repro bench` gives each floor.
#pragma once

#include <chrono>

#include "cpu/simd.h"

namespace repro::cpu::REPRO_ISA {

inline double peak_flops() {
  constexpr int kChains = 12, kRounds = 2'000'000;  // enough chains to hide the latency
  volatile float opaque = 0.5f;
  const Vec half = splat(opaque);
  Vec chains[kChains];
  for (Vec& chain : chains) chain = splat(opaque);

  const auto started = std::chrono::steady_clock::now();
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vec& chain : chains) chain = chain * half + half;
  }
  Vec total{};
  for (const Vec& chain : chains) total += chain;
  for (int lane = 0; lane < kLanes; ++lane) opaque = total[lane];
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
  return 2.0 * kLanes * kChains * kRounds / seconds.count();
}

}  // namespace repro::cpu::REPRO_ISA

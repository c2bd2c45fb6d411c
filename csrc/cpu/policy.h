// Softmax and the choice of a symbol, with one message in each lane.
#pragma once

#include "cpu/scratch.h"

namespace repro::cpu::REPRO_ISA {

// A policy matrix holds groups of kLanes messages; a group is [V, kLanes].
REPRO_INLINE int64_t policy_index(int64_t row, int64_t symbol, int64_t alphabet) {
  const uint64_t i = row;
  return (i / kLanes * alphabet + symbol) * kLanes + i % kLanes;
}

struct Decision {
  IntVec symbol;
  Vec entropy;
};

// Turns a group's logits into log-probabilities, and chooses by inverse CDF from `uniform`, or by
// argmax if that is null. `weights` is room for [V, kLanes].
REPRO_INLINE Decision decide(float* group, int alphabet, const Vec* uniform, float* weights) {
  Vec largest = load(group);
  IntVec symbol{};
  for (int v = 1; v < alphabet; ++v) {
    const Vec logit = load(group + v * kLanes);
    symbol = logit > largest ? v + IntVec{} : symbol;
    largest = at_least(largest, logit);
  }

  Vec total{}, weighted{};
  for (int v = 0; v < alphabet; ++v) {
    const Vec shifted = load(group + v * kLanes) - largest, weight = exp(shifted);
    total += weight;
    weighted += weight * shifted;
    store(weights + v * kLanes, total);
  }
  const Vec log_total = log(total);
  for (int v = 0; v < alphabet; ++v) {
    store(group + v * kLanes, load(group + v * kLanes) - largest - log_total);
  }

  if (uniform) {
    const Vec threshold = *uniform * total;
    symbol = IntVec{};
    // A true comparison is -1.
    for (int v = 0; v < alphabet - 1; ++v) symbol -= load(weights + v * kLanes) <= threshold;
  }
  return {symbol, log_total - weighted / total};
}

}  // namespace repro::cpu::REPRO_ISA

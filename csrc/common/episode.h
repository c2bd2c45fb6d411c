// Drawing one episode: the same code on the CPU and on CUDA.
#pragma once

#include <cfloat>

#include "common/args.h"
#include "common/philox.h"

namespace repro {

// Inverse CDF over all weights but the `excluded` one; -1 if they are no distribution.
REPRO_SHARED_FN int draw_category(const float* weights, int count, int excluded, float uniform) {
  double total = 0;
  bool valid = true;
  for (int i = 0; i < count; ++i) {
    const float weight = i == excluded ? 0.0f : weights[i];
    valid &= weight >= 0 && weight <= FLT_MAX;
    total += weight;
  }
  if (!valid || total == 0) return -1;

  const double threshold = uniform * total;
  double cumulative = 0;
  int passed = 0;
  for (int i = 0; i < count - 1; ++i) {
    cumulative += i == excluded ? 0.0f : weights[i];
    passed += cumulative <= threshold;
  }
  return passed;
}

// On a fault the episode's remaining outputs are zero, so that nothing indexes out of bounds.
REPRO_SHARED_FN Fault draw_episode(const EpisodeArgs& a, int64_t run, int64_t episode) {
  const Population& p = a.population;
  const int C = p.categories, K = a.distractors;
  int64_t* categories = a.categories + (run * a.batch + episode) * (1 + K);
  int64_t* pictures = a.pictures + (run * a.batch + episode) * (2 + K);
  for (int i = 0; i < 1 + K; ++i) categories[i] = 0;
  for (int i = 0; i < 2 + K; ++i) pictures[i] = 0;

  UniformStream stream(a.keys + 2 * run, *a.step, a.purpose);
  int64_t position = episode * (3 + 2 * K);
  const int target = draw_category(p.target_weights + run * C, C, -1, stream.at(position++));
  if (target < 0) return kBadWeights;
  categories[0] = target;

  const float* weights = p.distractor_weights + (run * C + target) * C;
  for (int i = 1; i < 1 + K; ++i) {
    const int distractor = draw_category(weights, C, target, stream.at(position++));
    if (distractor < 0) return kBadWeights;
    categories[i] = distractor;
  }

  for (int i = 0; i < 2 + K; ++i) {
    const int64_t category = run * C + categories[i == 0 ? 0 : i - 1];
    const int size = p.sizes[category];
    if (size < 1 || size > p.capacity) return kBadCategorySize;
    const int member = static_cast<int>(static_cast<double>(stream.at(position++)) * size);
    pictures[i] = p.members[category * p.capacity + member];
  }
  return kNoFault;
}

}  // namespace repro

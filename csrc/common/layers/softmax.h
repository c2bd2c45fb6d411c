// One row's softmax, by one member of a team.
#pragma once

#include "common/task.h"

namespace repro {

// Its exponential is zero, and unlike minus infinity its product with zero is too.
constexpr float kImpossible = -1e30f;

// Writes log-probabilities, and returns their entropy. `weights` gets the probabilities, unscaled,
// and may be the logits' own row.
template <class Team>
REPRO_SHARED_FN float log_softmax(const float* logits, int count, float* log_p, float* weights) {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;
  const Vec impossible = Math::splat(kImpossible);
  Vec top = impossible, total{}, weighted{};
  Team::along(count, [&](auto lanes) {
    top = Math::at_least(lanes.only(lanes.load(logits), impossible), top);
  });
  top = Math::largest(top);
  Team::along(count, [&](auto lanes) {
    const Vec shifted = lanes.only(Math::at_least(lanes.load(logits) - top, impossible), impossible);
    const Vec weight = Math::exp(shifted);
    total += weight, weighted += weight * shifted;
    lanes.store(log_p, shifted), lanes.store(weights, weight);
  });
  total = Math::total(total);
  const Vec log_total = Math::log(total);
  Team::along(count, [&](auto lanes) { lanes.store(log_p, lanes.load(log_p) - log_total); });
  return Math::first(log_total - Math::total(weighted) / total);
}

// Turns `d`, the gradient of the log-probabilities, into that of the logits.
template <class Team>
REPRO_SHARED_FN void log_softmax_backward(const float* log_p, int count, float entropy,
                                          float d_entropy, float* d) {
  using Math = typename Team::Math;
  typename Team::Vec total{};
  Team::along(count, [&](auto lanes) { total += lanes.load(d); });
  total = Math::total(total);
  Team::along(count, [&](auto lanes) {
    const auto x = Math::at_least(lanes.load(log_p), Math::splat(kImpossible));
    lanes.store(d, lanes.load(d) - Math::exp(x) * (total + d_entropy * (x + entropy)));
  });
}

// In order, so that an option of no weight has an empty interval.
REPRO_SHARED_FN void cumulate(float* weights, int count) {
  float total = 0;
  for (int i = 0; i < count; ++i) weights[i] = total += weights[i];
}

template <class Team>
REPRO_SHARED_FN int inverse_cdf(const float* cumulative, int count, float uniform) {
  const float threshold = uniform * cumulative[count - 1];
  int passed = 0;
  Team::along(count - 1,
              [&](auto lanes) { passed += lanes.count_at_most(lanes.load(cumulative), threshold); });
  return passed;
}

// The first of the largest, from a row's unscaled probabilities. Those are exactly 1 there.
template <class Team>
REPRO_SHARED_FN int argmax(const float* weights, int count) {
  constexpr float kUnderOne = 0x1.fffffep-1f;
  int found = kNone;
  Team::along(count, [&](auto lanes) {
    if (found == kNone) found = lanes.first_above(lanes.load(weights), kUnderOne);
  });
  return found == kNone ? 0 : found;
}

}  // namespace repro

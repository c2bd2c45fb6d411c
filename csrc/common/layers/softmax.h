// The softmax, and choosing by it.
#pragma once

#include "common/task.h"

namespace repro {

// Its exponential is zero, and unlike minus infinity its product with zero is too.
constexpr float kImpossible = -1e30f;

// Of each row's `count` logits. It takes several passes, as one long chain would stall a core.
// `weights` gets the probabilities, unscaled, and may be the logits. `totals` is room for a number
// from each row.
template <class Team>
REPRO_TEAM_FN void log_softmax(Team& team, int rows, int count, ConstMatrix logits, Matrix log_p,
                               Matrix weights, float* entropy, float* totals) {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;
  const Vec impossible = Math::splat(kImpossible);
  team.for_each(rows, [=](int i) {
    Vec top = impossible;
    Team::along(count, [&](auto lanes) {
      top = Math::at_least(lanes.only(lanes.load(logits(i)), impossible), top);
    });
    totals[i] = Math::first(Math::largest(top));
  });
  team.for_each(rows, [=](int i) {
    const float top = totals[i];
    Vec total{}, weighted{};
    Team::along(count, [&](auto lanes) {
      const Vec shifted = Math::at_least(lanes.load(logits(i)) - top, impossible);
      const Vec weight = lanes.only(Math::exp(shifted), Vec{});
      total += weight, weighted += weight * shifted;
      lanes.store(log_p(i), shifted), lanes.store(weights(i), weight);
    });
    totals[i] = Math::first(Math::total(total)), entropy[i] = Math::first(Math::total(weighted));
  });
  team.for_each(1, rows, [=](int, auto lanes) {
    const Vec total = lanes.load(totals), log_total = Math::log(total);
    lanes.store(entropy, log_total - lanes.load(entropy) / total), lanes.store(totals, log_total);
  });
  team.for_each(rows, count, [=](int i, auto lanes) {
    lanes.store(log_p(i), lanes.load(log_p(i)) - totals[i]);
  });
}

// Turns `d`, the gradient of the log-probabilities, into that of the logits.
template <class Team>
REPRO_TEAM_FN void log_softmax_backward(Team& team, int rows, int count, ConstMatrix log_p,
                                        const float* entropy, const float* d_entropy, Matrix d,
                                        float* totals) {
  using Math = typename Team::Math;
  team.for_each(rows, [=](int i) {
    typename Team::Vec total{};
    Team::along(count, [&](auto lanes) { total += lanes.load(d(i)); });
    totals[i] = Math::first(Math::total(total));
  });
  team.for_each(
      rows, count,
      [=](int i, auto lanes) {
        const auto x = lanes.load(log_p(i));
        const float slope = d_entropy ? d_entropy[i] : 0.0f, level = d_entropy ? entropy[i] : 0.0f;
        return lanes.load(d(i)) - Math::exp(x) * (totals[i] + slope * (x + level));
      },
      [=](int i, auto lanes, auto d_logit) { lanes.store(d(i), d_logit); });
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
  Team::along(count - 1, [&](auto lanes) {
    passed += lanes.count_at_most(lanes.load(cumulative), threshold);
  });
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

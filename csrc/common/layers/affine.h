// An affine map, and the gradient that a kernel's parts add up.
#pragma once

#include "common/task.h"

namespace repro {

template <class Team>
class Affine {
 public:
  // Going backward it multiplies by the transpose.
  REPRO_SHARED_FN Affine(const AffineShape& shape, const float* weights, bool backward,
                         Memory& memory)
      : s(shape),
        weights_(weights),
        backward_(backward),
        operand_(backward ? Team::operand(memory.shared, s.outputs, s.inputs)
                          : Team::operand(memory.shared, s.inputs, s.outputs)) {}

  REPRO_SHARED_FN bool exists() const { return s.outputs > 0; }
  REPRO_SHARED_FN const float* bias() const {
    return s.bias == kNone ? nullptr : weights_ + s.bias;
  }

  REPRO_TEAM_FN void prepare(Team& team) const {
    if (exists()) team.prepare(operand_, weights_ + s.weight, backward_);
  }

  template <class X, class Y>
  REPRO_TEAM_FN void forward(Team& team, int rows, X x, Y y) const {
    team.multiply(rows, x, operand_, repeated(bias()), y);
  }

  // The product without the bias. Going backward, it gives the inputs' gradient.
  template <class X, class Start, class Y>
  REPRO_TEAM_FN void multiply(Team& team, int rows, X x, Start start, Y y) const {
    team.multiply(rows, x, operand_, start, y);
  }

  template <class X, class D>
  REPRO_TEAM_FN void add_gradient(Team& team, int rows, X x, D d_y, float* gradient) const {
    add_weight_gradient(team, rows, x, d_y, gradient);
    add_bias_gradient(team, rows, d_y, gradient);
  }

  template <class X, class D>
  REPRO_TEAM_FN void add_weight_gradient(Team& team, int rows, X x, D d_y, float* gradient) const {
    team.accumulate(rows, x, s.inputs, d_y, s.outputs, gradient + s.weight);
  }

  template <class D>
  REPRO_TEAM_FN void add_bias_gradient(Team& team, int rows, D d_y, float* gradient) const {
    if (s.bias == kNone) return;
    float* d_bias = gradient + s.bias;
    team.sum(
        rows, s.outputs, [=](int i, auto lanes) { return lanes.load(d_y(i)); },
        [=](auto lanes, auto total) { lanes.add(d_bias, total); });
  }

  const AffineShape s;

 private:
  const float* const weights_;
  const bool backward_;
  const Operand operand_;
};

// Each part sums into its own copy, and the copies are added to the first in order.
class PartSums {
 public:
  REPRO_SHARED_FN PartSums(float* total, int64_t size, const Work& work, Memory& memory)
      : total(total),
        size_(size),
        copies_(work.backward ? work.parts() - 1 : 0),
        others_(memory.shared.matrix(copies_, size)) {}

  // For a layer's weights.
  REPRO_SHARED_FN PartSums(const Weights& weights, const Work& work, Task task, Memory& memory)
      : PartSums(offset_or_null(weights.gradient, task.run * weights.size), weights.size, work,
                 memory) {}

  REPRO_SHARED_FN float* of(int part) const { return part ? others_(part - 1) : total; }

  template <class Team>
  REPRO_TEAM_FN float* start(Team& team, int part) const {
    clear(team, of(part), size_);
    return of(part);
  }

  template <class Team>
  REPRO_TEAM_FN void add_up(Team& team) const {
    team.scatter(
        copies_, size_, [to = total](int) { return to; },
        [from = others_](int i, auto lanes) { return lanes.load(from(i)); });
  }

  float* const total;

 private:
  const int64_t size_;
  const int copies_;
  const Matrix others_;
};

}  // namespace repro

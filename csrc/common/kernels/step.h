// One step of a wide cell, between products that a library takes. repro/ops/wide.py drives it.
#pragma once

#include "common/cells.h"
#include "common/layers/softmax.h"

namespace repro {

template <class Team>
class Kernel<Team, StepArgs> {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;

 public:
  static REPRO_SHARED_FN bool has_phase(const StepArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const StepArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        weights_(memory.local.aligned_matrix(a.work.part_size, a.alphabet)),
        log_p_(memory.local.aligned_matrix(a.work.part_size, a.alphabet)),
        unused_(memory.local.matrix(2, a.work.part_size)) {}

  REPRO_TEAM_FN void run(Team& team, int) const {
    if (a.work.backward) return with_cell(a.cell, [&](auto cell) { backward(team, cell); });
    if (a.alphabet && a.step > 0) choose(team);
    if (a.step < a.steps) with_cell(a.cell, [&](auto cell) { forward(team, cell); });
  }

 private:
  // This part's rows at step t of an array [R, steps, B, width].
  template <class Value>
  REPRO_TEAM_FN Rows<Value> at(Value* array, int steps, int t, int64_t width) const {
    return {array + (task.first + (task.run * (steps - 1) + t) * a.work.batch) * width, width};
  }

  // As the products take it.
  template <class Lanes>
  static REPRO_TEAM_FN void store_operand(bool rounded, uint8_t* row, int column, Lanes lanes,
                                          Vec value) {
    if (rounded) return lanes.store(reinterpret_cast<Bfloat16*>(row) + column, value);
    lanes.store(reinterpret_cast<float*>(row) + column, value);
  }

  REPRO_TEAM_FN int64_t bytes_of(int64_t values) const { return values * (a.work.rounded ? 2 : 4); }

  // What the last state says, which this step is fed.
  REPRO_TEAM_FN void choose(Team& team) const {
    const int V = a.alphabet;
    const ConstMatrix logits = at(a.product, 1, 0, a.product_width).from_column(a.padded_gates);
    const Matrix weights = weights_;
    team.for_each(task.count, V, [=, bias = a.out_bias + task.run * V](int i, auto lanes) {
      lanes.store(weights(i), lanes.load(logits(i)) + lanes.load(bias));
    });
    if (a.never_end) team.for_each(task.count, [=](int i) { weights(i)[kEndMark] = kImpossible; });
    log_softmax(team, task.count, V, weights.read(), log_p_, weights, unused_(0), unused_(1));
    team.for_each(task.count, [&](int i) {
      if (a.uniforms) cumulate(weights(i), V);
      *at(a.fed, a.steps + 1, a.step, 1)(i) =
          a.uniforms ? inverse_cdf<Team>(weights(i), V,
                                         a.uniforms[(task.first + i) * a.steps + a.step - 1])
                     : argmax<Team>(weights(i), V);
    });
  }

  template <class Cell>
  REPRO_TEAM_FN void forward(Team& team, Cell) const {
    const int H = a.hidden, G = Cell::kGates * H, t = a.step, T = a.steps, S = a.symbols;
    const bool rounded = a.work.rounded;
    const ConstMatrix sums = at(a.product, 1, 0, a.product_width);
    const ConstMatrix table{a.table + task.run * S * G, G};
    const float* bias = a.bias + task.run * G;
    const int64_t* symbols = at(a.fed, T + 1, t, 1).data;
    const Matrix h = at(a.h, T + 1, t, H), next_h = h.from(a.work.batch);
    const Matrix c = Cell::kHasC ? at(a.c, T + 1, t, H) : h, next_c = c.from(a.work.batch);
    const Matrix kept = a.kept ? at(a.kept, T, t, Cell::kKept * H) : Matrix{};
    const Rows<uint8_t> operand = at(a.operands, T + 1, t + 1, bytes_of(a.padded_hidden));
    team.for_each(task.count, H, [=, &team](int i, auto lanes) {
      const float* row = table(checked(team, symbols[i], S, kBadSymbol));
      Vec gate[Cell::kKept], fed[Cell::kGates];
      for (int g = 0; g < Cell::kGates; ++g) {
        gate[g] = lanes.load(sums(i) + g * H) + lanes.load(bias + g * H);
        fed[g] = lanes.load(row + g * H);
        if (!Cell::kAdditive) continue;
        gate[g] = g == Cell::kTanh ? Math::tanh(gate[g] + fed[g]) : Math::sigmoid(gate[g] + fed[g]);
      }
      const State<Vec> after =
          Cell::template forward<Math>(gate, fed, State<Vec>{lanes.load(h(i)), lanes.load(c(i))});
      for (int g = 0; g < Cell::kKept && kept.data; ++g) lanes.store(kept(i) + g * H, gate[g]);
      lanes.store(next_h(i), after.h), store_operand(rounded, operand(i), 0, lanes, after.h);
      if (Cell::kHasC) lanes.store(next_c(i), after.c);
    });
  }

  template <class Cell>
  REPRO_TEAM_FN void backward(Team& team, Cell) const {
    const int H = a.hidden, t = a.step, T = a.steps;
    const bool rounded = a.work.rounded;
    const ConstMatrix later = a.product ? at(a.product, 1, 0, a.product_width) : ConstMatrix{};
    const ConstMatrix d_states = at(a.d_states, T, t, H);
    const Matrix h = at(a.h, T + 1, t, H), next_h = h.from(a.work.batch);
    const Matrix c = Cell::kHasC ? at(a.c, T + 1, t, H) : h;
    const Matrix kept = at(a.kept, T, t, Cell::kKept * H);
    const Matrix d_h = at(a.d_h, 1, 0, H), d_c = at(a.d_c, 1, 0, H);
    const Rows<uint8_t> d_sums = at(a.d_sums, T, t, bytes_of(a.padded_gates)),
                        d_feds = at(a.d_fed, T, t, bytes_of(a.padded_gates));
    team.for_each(task.count, H, [=](int i, auto lanes) {
      Vec gate[Cell::kKept], d_sum[Cell::kGates], d_fed[Cell::kGates];
      for (int g = 0; g < Cell::kKept; ++g) gate[g] = lanes.load(kept(i) + g * H);
      State<Vec> d{lanes.load(d_states(i)) + lanes.load(d_h(i)), lanes.load(d_c(i))};
      if (later.data) d.h += lanes.load(later(i));
      const State<Vec> before{lanes.load(h(i)), lanes.load(c(i))};
      const State<Vec> after{lanes.load(next_h(i)), Vec{}};
      d = Cell::template backward<Math>(gate, before, after, d, d_sum, d_fed);
      for (int g = 0; g < Cell::kGates; ++g) {
        store_operand(rounded, d_sums(i), g * H, lanes, d_sum[g]);
        if (!Cell::kAdditive) store_operand(rounded, d_feds(i), g * H, lanes, d_fed[g]);
      }
      lanes.store(d_h(i), d.h), lanes.store(d_c(i), d.c);
    });
  }

  const StepArgs& a;
  const Task task;
  const Matrix weights_, log_p_, unused_;
};

}  // namespace repro

// One level of LSTM nodes at a time, forward and backward. Speaking and listening share it.
#pragma once

#include "common/derivatives.h"
#include "cpu/matmul.h"

namespace repro::cpu::REPRO_ISA {

class LstmForward {
 public:
  LstmForward(Scratch& scratch, ConstMatrix table, const float* w_hh, int hidden)
      : H(hidden), table_(table), w_hh_(scratch.copy(w_hh, H, 4 * H)) {
    scale_ = scratch.array<float>(padded(4 * H));
    for (int j = 0; j < padded(4 * H); ++j) scale_[j] = j / H == 2 ? 2.0f : 1.0f;
  }

  // Computes the nodes of level t from their parents and inputs.
  void advance(const Tape& tape, int t) const {
    const int first = tape.level[t], count = tape.level[t + 1] - first;
    const int32_t *parent = tape.parent + first, *input = tape.input + first;
    const Matrix gates = tape.gates.from(first), h = tape.h;
    const ConstMatrix table = table_;

    multiply(
        count, 4 * H, H, [=](int64_t i, int64_t k) { return h[parent[i]][k]; }, w_hh_,
        [=](int i, int j) { return load(table[input[i]] + j); }, into(gates));

    // The gates lie end to end and unpadded, so that few lanes are wasted on activations.
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < 4 * H; j += kLanes) {
        store(gates[i] + j, squash(load(gates[i] + j), load(scale_ + j)));
      }
    }
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < H; j += kLanes) {
        const float* gate = gates[i] + j;
        const Vec c =
            load(gate + H) * load(tape.c[parent[i]] + j) + load(gate) * load(gate + 2 * H);
        store(tape.c[first + i] + j, c);
        store(h[first + i] + j, load(gate + 3 * H) * tanh(c));
      }
    }
  }

 private:
  const int H;
  ConstMatrix table_, w_hh_;
  float* scale_;
};

// Walks from the last level to the roots. Between calls, `d_h` and `d_c` hold the gradient of
// the current level's nodes, to which the caller adds its own.
class LstmBackward {
  const int H;

 public:
  Matrix d_h, d_c;         // [nodes of a level, H]
  Matrix d_table, d_w_hh;  // [table rows, 4H], [H, 4H]

  LstmBackward(Scratch& scratch, const float* w_hh, const LstmShape& s, int table_rows)
      : H(s.hidden),
        d_h(scratch.zeros(s.batch, H)),
        d_c(scratch.zeros(s.batch, H)),
        d_table(scratch.zeros(table_rows, 4 * H)),
        d_w_hh(scratch.zeros(H, 4 * H)),
        d_parent_c_(scratch.matrix(s.batch, H)),
        d_gates_(scratch.matrix(s.batch, 4 * H)),
        w_hh_transposed_(scratch.transpose(w_hh, H, 4 * H)) {}

  void retreat(const Tape& tape, int t) {
    const int first = tape.level[t], count = tape.level[t + 1] - first;
    const int first_parent = t == 0 ? 0 : tape.level[t - 1], parents = first - first_parent;
    const int32_t* parent = tape.parent + first;

    std::fill_n(d_parent_c_.data, parents * d_parent_c_.stride, 0.0f);
    for (int i = 0; i < count; ++i) through_cell(tape, first + i, i, parent[i] - first_parent);
    std::swap(d_c, d_parent_c_);
    std::fill_n(d_h.data, parents * d_h.stride, 0.0f);
    if (count == 0) return;

    for (int i = 0; i < count; ++i) {
      float* d_input = d_table[tape.input[first + i]];
      for (int j = 0; j < 4 * H; j += kLanes) add_to(d_input + j, load(d_gates_[i] + j));
    }
    const Matrix h = tape.h, d_parent_h = d_h;
    multiply(
        H, 4 * H, count, [=](int64_t i, int64_t k) { return h[parent[k]][i]; }, d_gates_,
        from_zero(), added_to(d_w_hh));
    multiply(count, H, 4 * H, plain(d_gates_), w_hh_transposed_, from_zero(),
             [=](int i, int j, Vec v) { add_to(d_parent_h[parent[i] - first_parent] + j, v); });
  }

 private:
  REPRO_INLINE void through_cell(const Tape& tape, int node, int row, int parent_row) {
    // A gate's last vector spills into the next gate, so it goes first and is overwritten.
    for (int j = (H - 1) / kLanes * kLanes; j >= 0; j -= kLanes) {
      const float* gate = tape.gates[node] + j;
      Vec d_state = load(d_c[row] + j);
      const Gates<Vec> d =
          cell_backward<Vec>({load(gate), load(gate + H), load(gate + 2 * H), load(gate + 3 * H)},
                             load(tape.c[tape.parent[node]] + j), tanh(load(tape.c[node] + j)),
                             load(d_h[row] + j), d_state);
      add_to(d_parent_c_[parent_row] + j, d_state);
      float* out = d_gates_[row] + j;
      store(out, d.input);
      store(out + H, d.forget);
      store(out + 2 * H, d.cell);
      store(out + 3 * H, d.output);
    }
  }

  Matrix d_parent_c_, d_gates_;
  ConstMatrix w_hh_transposed_;
};

}  // namespace repro::cpu::REPRO_ISA

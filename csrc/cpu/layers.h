// Small layers over a run's flat vector of weights.
#pragma once

#include "cpu/matmul.h"

namespace repro::cpu::REPRO_ISA {

struct Weight {
  const float* value;
  float* gradient;
};

// Hands out consecutive pieces of the weights and of their gradient, so layers must be declared
// in the order of the Python side's layout.
class WeightReader {
 public:
  WeightReader(const float* values, float* gradients) : values_(values), gradients_(gradients) {}

  int64_t used() const { return used_; }

  Weight next(int64_t count) {
    used_ += count;
    return {values_ + used_ - count, offset_or_null(gradients_, used_ - count)};
  }

 private:
  const float* values_;
  float* gradients_;
  int64_t used_ = 0;
};

class Linear {
 public:
  Linear(WeightReader& weights, int inputs, int outputs)
      : I(inputs), O(outputs), weight_(weights.next(I * O)), bias_(weights.next(O)) {}

  void forward(ConstMatrix x, int rows, Matrix out) const {
    Scratch scratch;
    const Matrix weight = scratch.copy(weight_.value, I, O);
    multiply(rows, O, I, plain(x), weight, from_bias(scratch.copy(bias_.value, 1, O).data),
             into(out));
  }

  // Adds to `d_x`, unless its data is null.
  void backward(ConstMatrix x, int rows, ConstMatrix d_out, Matrix d_x) const {
    Scratch scratch;
    const Matrix d_weight = scratch.zeros(I, O), d_bias = scratch.zeros(1, O);
    multiply(I, O, rows, transposed(x), d_out, from_zero(), added_to(d_weight));
    add_rows(d_out, rows, O, d_bias.data);
    copy_out(d_weight, I, O, weight_.gradient);
    copy_out(d_bias, 1, O, bias_.gradient);
    if (!d_x.data) return;
    multiply(rows, I, O, plain(d_out), scratch.transpose(weight_.value, I, O), from_zero(),
             added_to(d_x));
  }

 private:
  const int I, O;
  const Weight weight_, bias_;
};

// An embedding and an LSTM's weights. The input side is computed once for each symbol, as a table.
class EmbeddedLstm {
 public:
  EmbeddedLstm(WeightReader& weights, int symbols, int embedding, int hidden)
      : S(symbols),
        E(embedding),
        H(hidden),
        embedding_(weights.next(S * E)),
        input_(weights, E, 4 * H),
        w_hh_(weights.next(H * 4 * H)),
        b_hh_(weights.next(4 * H)) {}

  const float* w_hh() const { return w_hh_.value; }

  Matrix table(Scratch& scratch) const {
    const Matrix table = scratch.matrix(S, 4 * H);
    input_.forward({embedding_.value, E}, S, table);
    for (int s = 0; s < S; ++s) {
      for (int j = 0; j < 4 * H; ++j) table[s][j] += b_hh_.value[j];
    }
    return table;
  }

  void backward(ConstMatrix d_table, ConstMatrix d_w_hh) const {
    Scratch scratch;
    const Matrix d_embedding = scratch.zeros(S, E), d_bias = scratch.zeros(1, 4 * H);
    input_.backward({embedding_.value, E}, S, d_table, d_embedding);
    add_rows(d_table, S, 4 * H, d_bias.data);
    copy_out(d_embedding, S, E, embedding_.gradient);
    copy_out(d_w_hh, H, 4 * H, w_hh_.gradient);
    copy_out(d_bias, 1, 4 * H, b_hh_.gradient);
  }

 private:
  const int S, E, H;
  const Weight embedding_;
  const Linear input_;
  const Weight w_hh_, b_hh_;
};

}  // namespace repro::cpu::REPRO_ISA

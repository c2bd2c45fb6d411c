// The Listener's guesses, its loss and its gradient. Logits exist for one position at a time.
#pragma once

#include <cmath>

#include "cpu/layers.h"
#include "cpu/listen.h"
#include "games/zipf/args.h"

namespace repro::cpu::REPRO_ISA {

// [B] each. The first two are means over the positions at which the Listener guesses.
struct Guesses {
  float *cross_entropy, *entropy;
  bool* correct;  // at the last position
};

class ZipfListener {
 public:
  ZipfListener(const ZipfArgs& a, WeightReader& weights)
      : s(a.listener),
        N(a.inputs),
        impatient_(a.impatient),
        lstm_(weights, s.alphabet, a.listener_embedding, s.hidden),
        w_out_(weights.next(int64_t{s.hidden} * N)),
        b_out_(weights.next(N)) {}

  // The gradient is that of the batch's mean of cross_entropy - entropy_bonus * entropy.
  void learn(const Speech& speech, const int32_t* inputs, float entropy_bonus,
             const Guesses& out) const {
    const int B = s.batch, H = s.hidden;
    Scratch scratch;
    const Tape tape = scratch.tape(s, false);
    listen_to(LstmForward(scratch, lstm_.table(scratch), lstm_.w_hh(), H), tape, B, s.max_len,
              speech.symbols, speech.lengths);

    const Matrix w_out = scratch.copy(w_out_.value, H, N), b_out = scratch.copy(b_out_.value, 1, N);
    std::fill(b_out[0] + N, b_out[0] + b_out.stride, kImpossible);
    const Matrix w_out_transposed = scratch.transpose(w_out_.value, H, N);
    const Matrix d_w_out = scratch.zeros(H, N), d_b_out = scratch.zeros(1, N);
    const Matrix logits = scratch.matrix(B, N), d_logits = scratch.matrix(B, N);
    LstmBackward lstm(scratch, lstm_.w_hh(), s, s.alphabet);
    // A row of logits serves every message that guesses at its node.
    Row* rows = scratch.array<Row>(B);
    int32_t* row_of_node = scratch.array<int32_t>(B);
    std::fill_n(out.cross_entropy, B, 0.0f);
    std::fill_n(out.entropy, B, 0.0f);

    for (int t = s.max_len - 1; t >= 0; --t) {
      const int first = tape.level[t];
      const int32_t* nodes = tape.link + int64_t{t} * B;
      int count = 0;
      std::fill_n(row_of_node, tape.level[t + 1] - first, kNoNode);
      for (int b = 0; b < B; ++b) {
        const float share = share_of(t, speech.lengths[b]);
        if (share == 0) continue;
        int32_t& row = row_of_node[nodes[b] - first];
        if (row == kNoNode) rows[row = count++] = {nodes[b], 0, 0, 0};
        rows[row].weight += share / B;
      }

      const Matrix h = tape.h, d_h = lstm.d_h;
      multiply(
          count, N, H, [=](int64_t i, int64_t k) { return h[rows[i].node][k]; }, w_out,
          from_bias(b_out.data), into(logits));
      for (int i = 0; i < count; ++i) softmax(rows[i], entropy_bonus, logits[i], d_logits[i]);
      for (int b = 0; b < B; ++b) {
        const float share = share_of(t, speech.lengths[b]);
        if (share == 0) continue;
        const int row = row_of_node[nodes[b] - first];
        out.cross_entropy[b] -= share * logits[row][inputs[b]];
        out.entropy[b] += share * rows[row].entropy;
        if (t + 1 == speech.lengths[b]) out.correct[b] = rows[row].guess == inputs[b];
        d_logits[row][inputs[b]] -= share / B;
      }

      add_rows(d_logits, count, N, d_b_out.data);
      multiply(
          H, N, count, [=](int64_t i, int64_t k) { return h[rows[k].node][i]; }, d_logits,
          from_zero(), added_to(d_w_out));
      multiply(count, H, N, plain(d_logits), w_out_transposed, from_zero(),
               [=](int i, int j, Vec v) { add_to(d_h[rows[i].node - first] + j, v); });
      lstm.retreat(tape, t);
    }
    lstm_.backward(lstm.d_table, lstm.d_w_hh);
    copy_out(d_w_out, H, N, w_out_.gradient);
    copy_out(d_b_out, 1, N, b_out_.gradient);
  }

 private:
  // The logit of the lanes past the last input.
  static constexpr float kImpossible = -1e30f;

  struct Row {
    int32_t node, guess;
    float weight, entropy;
  };

  float share_of(int t, int64_t length) const {
    if (impatient_) return t < length ? 1.0f / length : 0.0f;
    return t + 1 == length;
  }

  // Turns logits into log-probabilities, and writes their gradient but for the targets' part.
  void softmax(Row& row, float entropy_bonus, float* logits, float* d_logits) const {
    Vec tops = load(logits);
    for (int j = kLanes; j < N; j += kLanes) tops = at_least(tops, load(logits + j));
    float top = tops[0];
    for (int lane = 1; lane < kLanes; ++lane) top = std::max(top, tops[lane]);
    row.guess = std::find(logits, logits + N, top) - logits;

    Vec totals{}, weighted{};
    for (int j = 0; j < N; j += kLanes) {
      const Vec shifted = at_least(load(logits + j) - top, splat(-1e4f)), weight = exp(shifted);
      totals += weight;
      weighted += weight * shifted;
      store(d_logits + j, weight);
    }
    const float total = sum_of_lanes(totals), log_total = std::log(total);
    row.entropy = log_total - sum_of_lanes(weighted) / total;
    for (int j = 0; j < N; j += kLanes) {
      const Vec log_p = load(logits + j) - top - log_total;
      const Vec p = load(d_logits + j) * (1 / total);
      store(logits + j, log_p);
      store(d_logits + j, row.weight * p * (1.0f + entropy_bonus * (log_p + row.entropy)));
    }
  }

  static float sum_of_lanes(Vec v) {
    float sum = 0;
    for (int lane = 0; lane < kLanes; ++lane) sum += v[lane];
    return sum;
  }

  const LstmShape s;
  const int N;
  const bool impatient_;
  const EmbeddedLstm lstm_;
  const Weight w_out_, b_out_;
};

}  // namespace repro::cpu::REPRO_ISA

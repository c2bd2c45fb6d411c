// The fused sampling loop. Nodes are packed by time step, so a finished message costs nothing.
#pragma once

#include "common/args.h"
#include "cpu/lstm.h"
#include "cpu/policy.h"

namespace repro::cpu::REPRO_ISA {

// Without a tape to keep, messages go through in groups small enough to stay in cache.
constexpr int kSpeakGroup = 128;

class Speaker {
 public:
  Speaker(Scratch& scratch, const LstmShape& s, ConstMatrix table, const float* w_hh,
          const float* w_out, const float* b_out)
      : T(s.max_len),
        H(s.hidden),
        V(s.alphabet),
        lstm_(scratch, table, w_hh, H),
        w_out_(scratch.copy(w_out, H, V)),
        b_out_(scratch.copy(b_out, 1, V)),
        logits_(scratch.matrix(s.batch, V)),
        weights_(scratch.array<float>(V * kLanes)) {}

  // The tape's first `batch` nodes must hold the initial states.
  void speak(const Tape& tape, int batch, const Speech& speech) const {
    std::fill_n(speech.symbols, int64_t{batch} * T, kEndMark);
    for (int b = 0; b < batch; ++b) {
      speech.lengths[b] = speech.force_end ? 1 : 0;
      speech.log_prob[b] = speech.entropy[b] = 0;
      tape.parent[batch + b] = tape.link[batch + b] = b;
      tape.input[batch + b] = V;
    }
    const int free_steps = speech.force_end ? T - 1 : T;
    tape.level[0] = batch;
    for (int t = 0, live = batch; t < T; ++t) {
      if (t >= free_steps) live = 0;
      tape.level[t + 1] = tape.level[t] + live;
      if (live == 0) continue;
      lstm_.advance(tape, t);
      choose(tape, t, speech);
      if (t + 1 < free_steps) live = continue_messages(tape, t);
    }
  }

 private:
  void choose(const Tape& tape, int t, const Speech& speech) const {
    const int first = tape.level[t], count = tape.level[t + 1] - first;
    multiply(count, V, H, plain(tape.h.from(first)), w_out_, from_bias(b_out_.data), into(logits_));

    for (int start = 0; start < count; start += kLanes) {
      const int lanes = std::min(kLanes, count - start);
      const int32_t* message = tape.link + first + start;
      float* group = tape.policy[t] + policy_index(start, 0, V);
      Vec uniform{};
      for (int lane = 0; lane < kLanes; ++lane) {
        const int row = std::min(lane, lanes - 1);
        for (int v = 0; v < V; ++v) group[v * kLanes + lane] = logits_[start + row][v];
        if (speech.uniforms) uniform[lane] = speech.uniforms[int64_t{message[row]} * T + t];
      }
      const Decision decision = decide(group, V, speech.uniforms ? &uniform : nullptr, weights_);
      store(tape.entropy[t] + start, decision.entropy);

      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t b = message[lane], step = b * T + t;
        const int symbol = speech.given ? speech.given[step] : decision.symbol[lane];
        tape.chosen[first + start + lane] = speech.symbols[step] = symbol;
        speech.lengths[b] = t + 1 + (speech.force_end && symbol != kEndMark);
        speech.log_prob[b] += group[symbol * kLanes + lane];
        speech.entropy[b] += decision.entropy[lane];
        if (speech.logits) std::copy_n(logits_[start + lane], V, speech.logits + step * V);
      }
    }
  }

  // Gives each unfinished message a node in the next level, and counts them.
  static int continue_messages(const Tape& tape, int t) {
    const int end = tape.level[t + 1];
    int next = end;
    for (int node = tape.level[t]; node < end; ++node) {
      tape.parent[next] = node;
      tape.input[next] = tape.chosen[node];
      tape.link[next] = tape.link[node];
      next += tape.chosen[node] != kEndMark;
    }
    return next - end;
  }

  const int T, H, V;
  LstmForward lstm_;
  ConstMatrix w_out_, b_out_;
  Matrix logits_;
  float* weights_;
};

// After `run`, lstm.d_h and lstm.d_c hold the gradient of the initial states.
class SpeakerBackward {
  const int T, H, V;

 public:
  LstmBackward lstm;

  SpeakerBackward(Scratch& scratch, const LstmShape& s, const float* w_hh, const float* w_out)
      : T(s.max_len),
        H(s.hidden),
        V(s.alphabet),
        lstm(scratch, w_hh, s, V + 1),
        w_out_transposed_(scratch.transpose(w_out, H, V)),
        d_w_out_transposed_(scratch.zeros(V, H)),
        d_b_out_lanes_(scratch.zeros(V, kLanes)),
        d_policy_(scratch.matrix(V, s.batch)) {}

  void run(const Tape& tape, const float* d_log_prob, const float* d_entropy,
           const float* d_logits) {
    for (int t = T - 1; t >= 0; --t) {
      const int first = tape.level[t], count = tape.level[t + 1] - first;
      if (count > 0) {
        through_softmax(tape, t, d_log_prob, d_entropy, d_logits);
        multiply(count, H, V, transposed(d_policy_), w_out_transposed_, from_zero(),
                 added_to(lstm.d_h));
        multiply(V, H, count, plain(d_policy_), tape.h.from(first), from_zero(),
                 added_to(d_w_out_transposed_));
      }
      lstm.retreat(tape, t);
    }
  }

  void write_output_gradients(float* d_w_out, float* d_b_out) const {
    transpose_into(d_w_out_transposed_, V, H, {d_w_out, V});
    for (int v = 0; v < V; ++v) {
      d_b_out[v] = 0;
      for (int lane = 0; lane < kLanes; ++lane) d_b_out[v] += d_b_out_lanes_[v][lane];
    }
  }

 private:
  void through_softmax(const Tape& tape, int t, const float* d_log_prob, const float* d_entropy,
                       const float* d_logits) {
    const int first = tape.level[t], count = tape.level[t + 1] - first;
    for (int start = 0; start < count; start += kLanes) {
      const int lanes = std::min(kLanes, count - start);
      const int32_t* message = tape.link + first + start;
      IntVec chosen{};
      Vec d_log_p{}, d_h{};
      for (int lane = 0; lane < lanes; ++lane) {
        chosen[lane] = tape.chosen[first + start + lane];
        d_log_p[lane] = d_log_prob[message[lane]];
        d_h[lane] = d_entropy[message[lane]];
      }
      const Vec entropy = load(tape.entropy[t] + start);
      for (int v = 0; v < V; ++v) {
        const Vec log_p = load(tape.policy[t] + policy_index(start, v, V));
        const Vec is_chosen = chosen == v ? splat(1.0f) : Vec{};
        Vec d = logit_backward(exp(log_p), log_p, entropy, is_chosen, d_log_p, d_h);
        for (int lane = 0; d_logits && lane < lanes; ++lane) {
          d[lane] += d_logits[(int64_t{message[lane]} * T + t) * V + v];
        }
        store(d_policy_[v] + start, d);
        add_to(d_b_out_lanes_[v], d);
      }
    }
  }

  ConstMatrix w_out_transposed_;
  Matrix d_w_out_transposed_, d_b_out_lanes_;
  Matrix d_policy_;  // [V, nodes of a level]
};

inline void speak(const SpeakArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int64_t B = a.shape.batch, H = a.shape.hidden, V = a.shape.alphabet;
  LstmShape group = a.shape;
  if (!a.tape) group.batch = std::min(group.batch, kSpeakGroup);
  const Tape tape = a.tape ? Tape::of_run(a.tape, run, group, true) : scratch.tape(group, true);
  const Matrix table = scratch.copy(a.table + run * (V + 1) * 4 * H, V + 1, 4 * H);
  const Speaker speaker(scratch, group, table, a.w_hh + run * H * 4 * H, a.w_out + run * H * V,
                        a.b_out + run * V);

  for (int64_t start = 0; start < B; start += group.batch) {
    const int64_t message = run * B + start, count = std::min<int64_t>(group.batch, B - start);
    for (int64_t b = 0; b < count; ++b) {
      std::copy_n(a.h0 + (message + b) * H, H, tape.h[b]);
      std::copy_n(a.c0 + (message + b) * H, H, tape.c[b]);
    }
    speaker.speak(tape, count, a.speech.from(message, a.shape));
  }
}

inline void speak_backward(const SpeakBackwardArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int64_t B = a.shape.batch, T = a.shape.max_len, H = a.shape.hidden, V = a.shape.alphabet;
  SpeakerBackward backward(scratch, a.shape, a.w_hh + run * H * 4 * H, a.w_out + run * H * V);
  backward.run(Tape::of_run(a.tape, run, a.shape, true), a.d_log_prob + run * B,
               a.d_entropy + run * B, offset_or_null(a.d_logits, run * B * T * V));

  copy_out(backward.lstm.d_h, B, H, a.d_h0 + run * B * H);
  copy_out(backward.lstm.d_c, B, H, a.d_c0 + run * B * H);
  copy_out(backward.lstm.d_table, V + 1, 4 * H, a.d_table + run * (V + 1) * 4 * H);
  copy_out(backward.lstm.d_w_hh, H, 4 * H, a.d_w_hh + run * H * 4 * H);
  backward.write_output_gradients(a.d_w_out + run * H * V, a.d_b_out + run * V);
}

}  // namespace repro::cpu::REPRO_ISA

// Whole training steps of the Zipf game: inputs, both agents, the objective and Adam.
// Its reference is repro/games/zipf/step.py.
#pragma once

#include "common/philox.h"
#include "cpu/speak.h"
#include "games/zipf/listener.h"

namespace repro::cpu::REPRO_ISA {

class ZipfSpeaker {
 public:
  ZipfSpeaker(Scratch& scratch, const ZipfArgs& a, WeightReader& weights)
      : s(a.speaker),
        N(a.inputs),
        w_in_(weights.next(int64_t{N} * s.hidden)),
        b_in_(weights.next(s.hidden)),
        lstm_(weights, s.alphabet + 1, a.speaker_embedding, s.hidden),
        w_out_(weights.next(s.hidden * s.alphabet)),
        b_out_(weights.next(s.alphabet)),
        tape_(scratch.tape(s, true)) {}

  void name(const int32_t* inputs, const Speech& speech) const {
    const int64_t H = s.hidden;
    std::fill_n(tape_.c.data, s.batch * tape_.c.stride, 0.0f);
    for (int b = 0; b < s.batch; ++b) {
      for (int j = 0; j < H; ++j) tape_.h[b][j] = w_in_.value[inputs[b] * H + j] + b_in_.value[j];
    }
    Scratch scratch;
    Speaker(scratch, s, lstm_.table(scratch), lstm_.w_hh(), w_out_.value, b_out_.value)
        .speak(tape_, s.batch, speech);
  }

  void backward(const int32_t* inputs, const float* d_log_prob, const float* d_entropy) const {
    const int64_t H = s.hidden;
    Scratch scratch;
    SpeakerBackward speaker(scratch, s, lstm_.w_hh(), w_out_.value);
    speaker.run(tape_, d_log_prob, d_entropy, nullptr);
    speaker.write_output_gradients(w_out_.gradient, b_out_.gradient);
    lstm_.backward(speaker.lstm.d_table, speaker.lstm.d_w_hh);
    std::fill_n(w_in_.gradient, N * H, 0.0f);
    std::fill_n(b_in_.gradient, H, 0.0f);
    for (int b = 0; b < s.batch; ++b) {
      const float* d_h = speaker.lstm.d_h[b];
      for (int j = 0; j < H; ++j) w_in_.gradient[inputs[b] * H + j] += d_h[j];
      for (int j = 0; j < H; ++j) b_in_.gradient[j] += d_h[j];
    }
  }

 private:
  const LstmShape s;
  const int N;
  const Weight w_in_, b_in_;
  const EmbeddedLstm lstm_;
  const Weight w_out_, b_out_;
  const Tape tape_;
};

// PyTorch's defaults. `step` counts from 0.
inline void adam(float* __restrict weights, float* __restrict mean, float* __restrict square,
                 const float* __restrict gradient, int64_t count, float rate, int64_t step) {
  constexpr float kEpsilon = 1e-8f;
  const float stride = rate / (1 - std::pow(0.9, step + 1));
  const float unbias = 1 / (1 - std::pow(0.999, step + 1));
  for (int64_t i = 0; i < count; ++i) {
    mean[i] = 0.9f * mean[i] + 0.1f * gradient[i];
    square[i] = 0.999f * square[i] + 0.001f * gradient[i] * gradient[i];
    weights[i] -= stride * mean[i] / (std::sqrt(square[i] * unbias) + kEpsilon);
  }
}

inline void train_zipf(const ZipfArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int64_t B = a.speaker.batch, T = a.speaker.max_len, weight_count = a.weight_count();
  const int64_t* key = a.keys + 2 * run;
  const ZipfChoices& choices = a.choices[run];
  const float* cumulative = a.cumulative + run * a.inputs;
  const auto floats = [&](int64_t count) { return scratch.array<float>(count); };
  float *weights = a.weights + run * weight_count, *gradient = floats(weight_count);
  WeightReader reader(weights, gradient);
  const ZipfSpeaker speaker(scratch, a, reader);
  const ZipfListener listener(a, reader);

  int32_t* inputs = scratch.array<int32_t>(B);
  int64_t *symbols = scratch.array<int64_t>(B * T), *lengths = scratch.array<int64_t>(B);
  float *uniforms = floats(B * T), *d_log_prob = floats(B), *d_entropy = floats(B);
  const Speech speech{uniforms, nullptr, true, symbols, lengths, floats(B), floats(B), nullptr};
  const Guesses guesses{floats(B), floats(B), scratch.array<bool>(B)};

  for (int64_t i = 0, step = a.first_step; i < a.steps; ++i, ++step) {
    UniformStream(key, step, kEpisodes).fill(uniforms, B);
    for (int b = 0; b < B; ++b) {
      inputs[b] = std::upper_bound(cumulative, cumulative + a.inputs - 1, uniforms[b]) - cumulative;
    }
    UniformStream(key, step, kSymbols).fill(uniforms, B * T);
    speaker.name(inputs, speech);
    listener.learn(speech, inputs, choices.listener_entropy, guesses);

    const float accuracy = std::count(guesses.correct, guesses.correct + B, true) / float(B);
    const float alpha =
        choices.length_cost + choices.lazy_cost * std::pow(accuracy, choices.lazy_power);
    const float baseline = a.total_cost[run] / std::max<int64_t>(step, 1);
    double loss = 0, costs = 0, length = 0, entropy = 0;
    for (int b = 0; b < B; ++b) {
      const float cost = guesses.cross_entropy[b] + alpha * lengths[b];
      d_log_prob[b] = (cost - baseline) / B;
      d_entropy[b] = -choices.speaker_entropy / lengths[b] / B;
      loss += d_log_prob[b] * speech.log_prob[b] + d_entropy[b] * speech.entropy[b] +
              (guesses.cross_entropy[b] - choices.listener_entropy * guesses.entropy[b]) / B;
      costs += cost;
      length += lengths[b];
      entropy += speech.entropy[b] / lengths[b];
    }
    a.total_cost[run] += costs / B;
    a.log[run * a.steps + i] = {float(loss), accuracy, float(length / B), float(entropy / B)};

    speaker.backward(inputs, d_log_prob, d_entropy);
    adam(weights, a.mean + run * weight_count, a.square + run * weight_count, gradient,
         weight_count, choices.learning_rate, step);
  }
}

}  // namespace repro::cpu::REPRO_ISA

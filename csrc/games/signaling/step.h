// Whole training steps of the signaling game: episodes, both agents, the objective and RMSProp.
// Its reference is repro/games/signaling/step.py.
#pragma once

#include <optional>

#include "common/episode.h"
#include "cpu/listen.h"
#include "cpu/speak.h"
#include "games/signaling/encoder.h"
#include "games/signaling/objective.h"

namespace repro::cpu::REPRO_ISA {

enum Agent { kSender, kReceiver };

// An agent's view of pictures: a live encoder, or a frozen one's stored outputs.
class Eyes {
 public:
  Eyes(Scratch& scratch, const TrainArgs& a, int64_t run, Agent agent, WeightReader& weights,
       int count)
      : H(a.shape.hidden),
        count_(count),
        pixels_(a.pixels),
        stored_(pixels_ ? nullptr
                        : a.encodings + (2 * a.pair_of[run] + agent) * a.picture_count * H),
        moments_(pixels_ ? a.moments + (2 * run + agent) * 2 * a.encoder.block_channels : nullptr),
        seen_(scratch.zeros(count, H)) {
    if (pixels_) encoder_.emplace(scratch, a.encoder, weights, count);
  }

  bool learn() const { return encoder_.has_value(); }

  Matrix see(const int64_t* pictures) {
    if (learn()) {
      encoder_->train(pixels_, pictures, count_, moments_, seen_);
    } else {
      for (int i = 0; i < count_; ++i) std::copy_n(stored_ + pictures[i] * H, H, seen_[i]);
    }
    return seen_;
  }

  void backward(const int64_t* pictures, ConstMatrix d_seen) {
    encoder_->backward(pixels_, pictures, count_, d_seen);
  }

 private:
  const int H, count_;
  const uint8_t* pixels_;
  const float* stored_;
  float* moments_;
  Matrix seen_;
  std::optional<Encoder> encoder_;
};

class Sender {
 public:
  Sender(Scratch& scratch, const TrainArgs& a, int64_t run, WeightReader& weights)
      : s(a.shape),
        eyes_(scratch, a, run, kSender, weights, s.batch),
        to_h_(weights, s.hidden, s.hidden),
        to_c_(weights, s.hidden, s.hidden),
        lstm_(weights, s.alphabet + 1, s.hidden, s.hidden),
        w_out_(weights.next(s.hidden * s.alphabet)),
        b_out_(weights.next(s.alphabet)),
        tape_(scratch.tape(s, true)) {}

  void describe(const int64_t* originals, const Speech& speech) {
    seen_ = eyes_.see(originals);
    to_h_.forward(seen_, s.batch, tape_.h);
    to_c_.forward(seen_, s.batch, tape_.c);
    Scratch scratch;
    Speaker(scratch, s, lstm_.table(scratch), lstm_.w_hh(), w_out_.value, b_out_.value)
        .speak(tape_, s.batch, speech);
  }

  void backward(const int64_t* originals, const ObjectiveGradient& d) {
    Scratch outer;
    const Matrix d_seen = eyes_.learn() ? outer.zeros(s.batch, s.hidden) : Matrix{};
    {
      Scratch scratch;
      SpeakerBackward speaker(scratch, s, lstm_.w_hh(), w_out_.value);
      speaker.run(tape_, d.d_log_prob, d.d_entropy, nullptr);
      speaker.write_output_gradients(w_out_.gradient, b_out_.gradient);
      lstm_.backward(speaker.lstm.d_table, speaker.lstm.d_w_hh);
      to_h_.backward(seen_, s.batch, speaker.lstm.d_h, d_seen);
      to_c_.backward(seen_, s.batch, speaker.lstm.d_c, d_seen);
    }
    if (eyes_.learn()) eyes_.backward(originals, d_seen);
  }

 private:
  const LstmShape s;
  Eyes eyes_;
  const Linear to_h_, to_c_;
  const EmbeddedLstm lstm_;
  const Weight w_out_, b_out_;
  const Tape tape_;
  Matrix seen_{};
};

// Candidates are [B, 2]: target, distractor.
class Receiver {
 public:
  Receiver(Scratch& scratch, const TrainArgs& a, int64_t run, WeightReader& weights)
      : s(a.shape),
        eyes_(scratch, a, run, kReceiver, weights, 2 * s.batch),
        lstm_(weights, s.alphabet, s.hidden, s.hidden),
        tape_(scratch.tape(s, false)),
        contrast_(scratch.matrix(s.batch, s.hidden)) {}

  void compare(const int64_t* candidates, const Speech& speech, float* margins) {
    const Matrix seen = eyes_.see(candidates);
    Scratch scratch;
    const LstmForward lstm(scratch, lstm_.table(scratch), lstm_.w_hh(), s.hidden);
    listen_to(lstm, tape_, s.batch, s.max_len, speech.symbols, speech.lengths);
    for (int b = 0; b < s.batch; ++b) {
      for (int j = 0; j < s.hidden; j += kLanes) {
        store(contrast_[b] + j, load(seen[2 * b] + j) - load(seen[2 * b + 1] + j));
      }
      margins[b] = dot(heard(speech, b), contrast_[b], s.hidden);
    }
  }

  void backward(const int64_t* candidates, const Speech& speech, const float* d_margin) {
    {
      Scratch scratch;
      const Matrix d_heard = scratch.matrix(s.batch, s.hidden);
      for (int b = 0; b < s.batch; ++b) scale_row(contrast_[b], d_margin[b], d_heard[b]);
      LstmBackward lstm(scratch, lstm_.w_hh(), s, s.alphabet);
      backward_through_trie(lstm, tape_, s, d_heard, false);
      lstm_.backward(lstm.d_table, lstm.d_w_hh);
    }
    if (!eyes_.learn()) return;
    Scratch scratch;
    const Matrix d_seen = scratch.matrix(2 * s.batch, s.hidden);
    for (int b = 0; b < s.batch; ++b) {
      scale_row(heard(speech, b), d_margin[b], d_seen[2 * b]);
      scale_row(heard(speech, b), -d_margin[b], d_seen[2 * b + 1]);
    }
    eyes_.backward(candidates, d_seen);
  }

 private:
  const float* heard(const Speech& speech, int b) const {
    return state_of(tape_, s.batch, b, speech.lengths[b] - 1);
  }

  void scale_row(const float* row, float factor, float* out) const {
    for (int j = 0; j < s.hidden; j += kLanes) store(out + j, load(row + j) * factor);
  }

  const LstmShape s;
  Eyes eyes_;
  const EmbeddedLstm lstm_;
  const Tape tape_;
  const Matrix contrast_;  // [B, H] the target's encoding less the distractor's
};

// PyTorch's defaults, after clipping each element.
inline void rmsprop(float* __restrict weights, float* __restrict square_avg,
                    const float* __restrict gradient, int64_t count, float rate, float clip) {
  constexpr float kDecay = 0.99f, kUptake = 0.01f, kEpsilon = 1e-8f;
  for (int64_t i = 0; i < count; ++i) {
    const float g = std::min(std::max(gradient[i], -clip), clip);
    square_avg[i] = kDecay * square_avg[i] + kUptake * g * g;
    weights[i] -= rate * g / (std::sqrt(square_avg[i]) + kEpsilon);
  }
}

inline Fault train_signaling(const TrainArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int64_t B = a.shape.batch, T = a.shape.max_len, weight_count = a.weight_count();
  const int64_t* key = a.keys + 2 * run;
  const Choices& choices = a.choices[run];
  float *weights = a.weights + run * weight_count, *gradient = scratch.array<float>(weight_count);
  WeightReader reader(weights, gradient);
  Sender sender(scratch, a, run, reader);
  const int64_t receiver_start = reader.used();
  Receiver receiver(scratch, a, run, reader);
  const RewardWindow sender_rewards{a.rewards + (2 * run + kSender) * a.window, a.window};
  const RewardWindow receiver_rewards{a.rewards + (2 * run + kReceiver) * a.window, a.window};

  const auto floats = [&](int64_t count) { return scratch.array<float>(count); };
  const auto integers = [&](int64_t count) { return scratch.array<int64_t>(count); };
  int64_t step = a.first_step, *originals = integers(B), *candidates = integers(2 * B);
  float *uniforms = floats(B * T), *margins = floats(B);
  const EpisodeArgs episodes{1,
                             a.shape.batch,
                             1,
                             kEpisodes,
                             key,
                             &step,
                             a.population.of_run(run),
                             integers(2 * B),
                             integers(3 * B)};
  const Speech speech{uniforms,    nullptr,   false,     integers(B * T),
                      integers(B), floats(B), floats(B), nullptr};
  const ObjectiveGradient d{floats(B), floats(B), floats(B)};

  // An agent's weights begin with its encoder's, which have their own rate.
  const auto update = [&](int64_t start, int64_t end) {
    float* square_avg = a.square_avg + run * weight_count;
    const auto descend = [&](int64_t from, int64_t to, float rate) {
      rmsprop(weights + from, square_avg + from, gradient + from, to - from, rate,
              choices.gradient_clip);
    };
    const int64_t middle = start + (a.pixels ? a.encoder.weight_count() : 0);
    descend(start, middle, choices.learning_rate * choices.encoder_rate_factor);
    descend(middle, end, choices.learning_rate);
  };

  for (int i = 0; i < a.steps; ++i, ++step) {
    for (int b = 0; b < B; ++b) {
      if (const Fault fault = draw_episode(episodes, 0, b)) return fault;
      originals[b] = episodes.pictures[3 * b];
      std::copy_n(episodes.pictures + 3 * b + 1, 2, candidates + 2 * b);
    }
    UniformStream(key, step, kSymbols).fill(uniforms, B * T);

    sender.describe(originals, speech);
    receiver.compare(candidates, speech, margins);
    a.log[run * a.steps + i] = objective(choices, a.shape, speech, margins, {key, step, kPointing},
                                         step, sender_rewards, receiver_rewards, d);
    receiver.backward(candidates, speech, d.d_margin);
    sender.backward(originals, d);
    update(0, receiver_start);
    update(receiver_start, weight_count);
  }
  return kNoFault;
}

}  // namespace repro::cpu::REPRO_ISA

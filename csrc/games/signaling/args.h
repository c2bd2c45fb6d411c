// The arguments of the signaling game's CPU kernels.
#pragma once

#include "cpu/kernels.h"

namespace repro::cpu {

constexpr int kPatchBytes = 4 * 4 * 3;
constexpr int kPatchesPerBlock = 2 * 2;

// The compact encoder: `blocks` squares of 2 x 2 patches, each patch 4 x 4 pixels.
struct EncoderShape {
  int blocks, patch_channels, block_channels, hidden;  // G, C1, C2, H

  int64_t picture_bytes() const { return int64_t{blocks} * kPatchesPerBlock * kPatchBytes; }
  int64_t weight_count() const {
    return int64_t{kPatchBytes + 1} * patch_channels +
           int64_t{kPatchesPerBlock * patch_channels + 2} * block_channels +
           int64_t{blocks} * block_channels * hidden;
  }
};

struct EncodeArgs {
  EncoderShape shape;
  int64_t count;
  const uint8_t* pixels;    // [N, picture bytes] in patch order
  const int64_t* pictures;  // [R, count]
  const float* weights;     // [R, weight count]
  const float* moments;     // [R, 2, C2] batch norm's running mean and variance
  float* out;               // [R, count, H]
};

// A run's design choices, in the order of `Choices` in repro/games/signaling/objective.py.
struct Choices {
  float learning_rate, encoder_rate_factor, gradient_clip, sender_entropy, receiver_entropy,
      cap_cost, length_cost;
  float confidence, baseline, shared_reward, summed_entropy, confidence_of_choice;  // 0 or 1
};

// What a step reports, in the order of `StepLog` in repro/games/signaling/objective.py.
struct StepLog {
  float loss, ce, length, entropy;
};

struct TrainArgs {
  LstmShape shape;
  EncoderShape encoder;
  int64_t picture_count, first_step;
  int steps, window;
  const uint8_t* pixels;   // [N, picture bytes], or null for frozen encoders
  const float* encodings;  // [S, 2, N, H] the outputs of pairs of frozen encoders, or null
  const int64_t* pair_of;  // [R] each run's pair
  const int64_t* keys;     // [R, 2]
  Population population;
  const Choices* choices;       // [R]
  float *weights, *square_avg;  // [R, weight count]
  float* moments;               // [R, 2 agents, 2, C2]
  float* rewards;               // [R, 2 agents, window] each recent batch's mean reward
  StepLog* log;                 // [R, steps]

  int64_t weight_count() const {
    const int64_t H = shape.hidden, V = shape.alphabet, lstm = (2 * H + 2) * 4 * H;
    const int64_t sender = 2 * (H + 1) * H + (V + 1) * H + lstm + (H + 1) * V;
    return sender + (V * H + lstm) + (pixels ? 2 * encoder.weight_count() : 0);
  }
};

struct SignalingKernels {
  void (*encode)(const EncodeArgs&, int64_t run);
  Fault (*train)(const TrainArgs&, int64_t run);
};

REPRO_DISPATCHED(SignalingKernels, kSignaling, signaling_kernels)

}  // namespace repro::cpu

// The arguments of the Zipf game's CPU kernel.
#pragma once

#include "cpu/kernels.h"

namespace repro::cpu {

// As `Choices` in repro/games/zipf/objective.py.
struct ZipfChoices {
  float learning_rate, speaker_entropy, listener_entropy, length_cost, lazy_cost, lazy_power;
};

// As `StepLog` there.
struct ZipfLog {
  float loss, accuracy, length, entropy;
};

struct ZipfArgs {
  LstmShape speaker, listener;
  int inputs, speaker_embedding, listener_embedding;
  bool impatient;
  int64_t first_step;
  int steps;
  const int64_t* keys;             // [R, 2]
  const float* cumulative;         // [R, inputs] the inputs' distribution function
  const ZipfChoices* choices;      // [R]
  float *weights, *mean, *square;  // [R, weight count]; the last two are Adam's
  double* total_cost;              // [R] the sum of all earlier batches' mean costs
  ZipfLog* log;                    // [R, steps]

  int64_t weight_count() const {
    const int64_t N = inputs, V = speaker.alphabet, S = speaker.hidden, L = listener.hidden;
    const auto lstm = [](int64_t symbols, int64_t embedding, int64_t hidden) {
      return symbols * embedding + (embedding + hidden + 2) * 4 * hidden;
    };
    return (N + 1) * S + lstm(V + 1, speaker_embedding, S) + (S + 1) * V +
           lstm(V, listener_embedding, L) + (L + 1) * N;
  }
};

struct ZipfKernels {
  void (*train)(const ZipfArgs&, int64_t run);
};

REPRO_DISPATCHED(ZipfKernels, kZipf, zipf_kernels)

}  // namespace repro::cpu

// The ops' arguments as plain data. Arrays are contiguous, and R is the run axis.
#pragma once

#include "common/tape.h"

namespace repro {

struct UniformArgs {
  int runs;
  int64_t count, purpose;
  const int64_t* keys;  // [R, 2]
  const int64_t* step;  // []
  float* out;           // [R, count]
};

// Each run's categories, and how often each is drawn.
struct Population {
  int categories, capacity;         // C, M
  const float* target_weights;      // [R, C]
  const float* distractor_weights;  // [R, C, C] a row for each target; the diagonal is ignored
  const int32_t* members;           // [R, C, M] picture indices
  const int32_t* sizes;             // [R, C] how many of the M are in use

  Population of_run(int64_t run) const {
    const int64_t first = run * categories;
    return {categories,
            capacity,
            target_weights + first,
            distractor_weights + first * categories,
            members + first * capacity,
            sizes + first};
  }
};

struct EpisodeArgs {
  int runs, batch, distractors;  // R, B, K
  int64_t purpose;
  const int64_t* keys;  // [R, 2]
  const int64_t* step;  // []
  Population population;
  int64_t* categories;  // [R, B, 1 + K] target, distractors
  int64_t* pictures;    // [R, B, 2 + K] original, target, distractors
};

// What a speaker does at each step, and where it writes. Without uniforms or given symbols it
// takes the argmax.
struct Speech {
  const float* uniforms;  // [R, B, T] or null
  const int64_t* given;   // [R, B, T] or null
  bool force_end;
  int64_t* symbols;  // [R, B, T] end marks after the message
  int64_t* lengths;  // [R, B]
  float* log_prob;   // [R, B] summed over steps
  float* entropy;    // [R, B] summed over steps
  float* logits;     // [R, B, T, V] zeroed by the caller, or null

  // The same for the messages from `message` on, counted through the whole cohort.
  REPRO_SHARED_FN Speech from(int64_t message, const LstmShape& s) const {
    const int64_t step = message * s.max_len;
    return {offset_or_null(uniforms, step),
            offset_or_null(given, step),
            force_end,
            symbols + step,
            lengths + message,
            log_prob + message,
            entropy + message,
            offset_or_null(logits, step * s.alphabet)};
  }
};

struct SpeakArgs {
  int runs;
  LstmShape shape;
  const float *h0, *c0;  // [R, B, H]
  const float* table;    // [R, V + 1, 4H] each symbol's input to the gates, then the start's
  const float* w_hh;     // [R, H, 4H]
  const float* w_out;    // [R, H, V]
  const float* b_out;    // [R, V]
  Speech speech;
  uint8_t* tape;  // null when no backward pass will follow
};

struct SpeakBackwardArgs {
  int runs;
  LstmShape shape;
  const uint8_t* tape;
  const float *w_hh, *w_out;
  const float *d_log_prob, *d_entropy;  // [R, B]
  const float* d_logits;                // [R, B, T, V] or null
  float *d_h0, *d_c0, *d_table, *d_w_hh, *d_w_out, *d_b_out;
  float* workspace;  // [R, T B, 4H + V], for a back end that asks for one
};

struct ListenArgs {
  int runs;
  LstmShape shape;
  bool every_state;
  const int64_t* symbols;  // [R, B, T]
  const int64_t* lengths;  // [R, B]
  const float* table;      // [R, V, 4H]
  const float* w_hh;       // [R, H, 4H]
  float* states;           // [R, B, H], or [R, B, T, H] zeroed by the caller
  uint8_t* tape;
};

struct ListenBackwardArgs {
  int runs;
  LstmShape shape;
  bool every_state;
  const uint8_t* tape;
  const float* w_hh;
  const float* d_states;
  float *d_table, *d_w_hh;
  float* workspace;  // [R, T B, 4H]
};

// The kernels of one kind of device.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual bool needs_workspace() const = 0;
  virtual void uniform(const UniformArgs&) const = 0;
  virtual void sample_episodes(const EpisodeArgs&) const = 0;
  virtual void speak(const SpeakArgs&) const = 0;
  virtual void speak_backward(const SpeakBackwardArgs&) const = 0;
  virtual void listen(const ListenArgs&) const = 0;
  virtual void listen_backward(const ListenBackwardArgs&) const = 0;
  // Throws if a kernel has met bad input since the last call and could not say so then.
  virtual void check_faults() const = 0;
};

enum Fault : int { kNoFault, kBadSymbol, kBadLength, kBadWeights, kBadCategorySize };

inline const char* describe(Fault fault) {
  switch (fault) {
    case kBadSymbol:
      return "a symbol lies outside the alphabet";
    case kBadLength:
      return "a length lies outside 1 to max_len";
    case kBadWeights:
      return "category weights must be finite, not negative and not all zero";
    case kBadCategorySize:
      return "a category that was drawn has a size outside 1 to members.shape[2]";
    default:
      return "no fault";
  }
}

}  // namespace repro

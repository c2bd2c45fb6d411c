// The ops' arguments as plain data. Arrays are contiguous, and R is the run axis.
#pragma once

#include "common/portability.h"

namespace repro {

// A run's batch is cut into parts, by its shape alone. Each part goes to one team.
struct Work {
  int runs, batch, part_size;
  bool rounded;  // the operands of products, to bfloat16
  bool taped;    // the tape outlives the call
  bool backward;

  REPRO_SHARED_FN int parts() const { return groups_of(batch, part_size); }
};

// A layer's weights are one row for each run. The places below count from the start of a row.
struct Weights {
  const float* values;  // [R, size]
  float* gradient;      // [R, size], written by a backward call
  int64_t size;
};

struct AffineShape {
  int inputs, outputs;   // both 0 for a layer that is not there
  int64_t weight, bias;  // [inputs, outputs], and [outputs] or kNone
};

// Attributes whose values are numbered end to end.
struct Attributes {
  int count;
  int first[kMaxAttributes + 1];

  REPRO_SHARED_FN int values(int attribute) const {
    return first[attribute + 1] - first[attribute];
  }
};

enum class CellKind { kLstm, kGru, kRnn };

struct RecurrenceShape {
  CellKind cell;
  int max_len, hidden, alphabet;  // T, H, V; the alphabet counts the end mark
  int symbols;                    // the embedding's rows
  int64_t embedding;
  AffineShape input, recurrent;
  bool mixed;  // it is fed mixtures of symbols, and no message ends before max_len
};

struct UniformArgs {
  Work work;  // its batch counts Philox blocks
  int64_t count, purpose;
  const int64_t *keys, *step;  // [R, 2], []
  float* out;                  // [R, count]
};

struct EpisodeArgs {
  Work work;
  int distractors, category_count, capacity;  // K, C, M
  int64_t purpose;
  const int64_t *keys, *step;
  const float* target_weights;      // [R, C]
  const float* distractor_weights;  // [R, C, C] a row for each target; the diagonal is ignored
  const int32_t* members;           // [R, C, M] picture indices
  const int32_t* sizes;             // [R, C] how many of the M are in use
  int64_t* categories;              // [R, B, 1 + K] target, distractors
  int64_t* pictures;                // [R, B, 2 + K] original, target, distractors
};

struct LinearArgs {
  Work work;
  Weights weights;
  AffineShape shape;
  const float *x, *d_y;  // [R, B, inputs], [R, B, outputs]
  float *y, *d_x;        // the last may be null
};

constexpr int kPatchBytes = 4 * 4 * 3;
constexpr int kPatchesPerBlock = 2 * 2;

struct EncodeArgs {
  Work work;
  Weights weights;
  AffineShape patch, block, out;
  int64_t scale, shift;
  int patch_bits;  // a picture has 2 to this power patches
  bool training;   // normalise by the batch, and move the moments toward it
  bool squashed;   // end in tanh
  int64_t picture_count;
  const uint8_t* pixels;    // [pictures, bytes] in patch order
  const int64_t* pictures;  // [R, B]
  float* moments;           // [R, 2, block channels] the running mean and variance
  float* codes;             // [R, B, H]
  const float *given_codes, *d_codes;
};

// The first state is a sum of rows of `to_h` for `objects`; or `x` through `to_h` and `to_c`; or
// without `to_h`, `x` itself: h, and c too if it is twice as wide.
struct SendArgs {
  Work work;
  Weights weights;
  RecurrenceShape recurrence;
  AffineShape to_h, to_c, out;
  Attributes attributes;
  int width;
  bool force_end, never_end;
  bool by_step;               // log_prob and entropy are [R, B, T], and zeroed by the caller
  const int64_t* objects;     // [R, B, attributes]
  const float* x;             // [R, B, width]
  const float* uniforms;      // [R, B, T] or null
  const int64_t* given;       // [R, B, T] or null; without either, the argmax
  int64_t* symbols;           // [R, B, T] end marks after the message
  int64_t* lengths;           // [R, B]
  float *log_prob, *entropy;  // [R, B] summed over steps
  float* policy;              // [R, B, T, V] log-probabilities, zeroed by the caller; or null
  const float *d_log_prob, *d_entropy, *d_policy;  // any may be null
  float* d_x;                                      // or null

  // For mixtures, which are then the only result. The uniforms are [R, B, T, V].
  bool hard;
  const float* temperature;  // [R]
  float* mixtures;           // [R, B, T, V]
  const float* d_mixtures;
};

// The head classifies if there are attributes, compares if there are candidates, and otherwise
// gives the states.
struct ReceiveArgs {
  Work work;
  Weights weights;
  RecurrenceShape recurrence;
  bool every_position;
  const int64_t *symbols, *lengths;  // [R, B, T], [R, B]
  const float* mixtures;             // [R, B, T, V], in place of both
  float* d_mixtures;                 // or null

  AffineShape out;
  Attributes attributes;
  const int64_t* targets;  // [R, B, attributes], as are the next five
  int64_t* choice;
  float *cross_entropy, *entropy;
  const float *d_cross_entropy, *d_entropy;  // either may be null

  int candidate_count;
  const float* candidates;  // [R, B, K, H]
  float* d_candidates;      // or null

  float* result;  // scores [R, B, K]; states [R, B, H], or [R, B, T, H] zeroed by the caller
  const float* d_result;

  // [R, B, H], or with c [R, B, 2 H]. Any may be null; without a first state it is zero.
  const float *first, *d_last;
  float *last, *d_first;
};

struct ChooseArgs {
  Work work;
  Attributes attributes;              // A of them share the V options, and each is chosen apart
  int draws;                          // D
  const float* logits;                // [R, B, V]
  const float* uniforms;              // [R, B, A * D], or null for the argmax
  int64_t* symbols;                   // [R, B, A * D]
  float *policy, *entropy;            // [R, B, V] log-probabilities, [R, A, B]; read going backward
  const float *d_policy, *d_entropy;  // either may be null
  float* d_logits;
};

// Operands are in the products' type, and padded with zeros to whole lines. T is `steps`.
struct StepArgs {
  Work work;
  CellKind cell;
  int step, steps, hidden, symbols;
  int alphabet;  // V, or 0 if it does not choose
  int padded_hidden, padded_gates, product_width;
  bool never_end;
  // [R, B, product_width] going forward, the state times the recurrent weights and then `out`'s;
  // going backward, what the next step gives the state through them, or null.
  const float* product;
  const float *table, *bias, *out_bias;  // [R, symbols, G], [R, G], [R, V]
  const float* uniforms;                 // [R, B, T], or null for the argmax
  int64_t* fed;                          // [R, T + 1, B]
  float *h, *c;                          // [R, T + 1, B, H]
  float* kept;                           // [R, T, B, what the cell keeps], or null
  uint8_t* operands;                     // [R, T + 1, B, padded_hidden] the states again
  const float* d_states;                 // [R, T, B, H]
  float *d_h, *d_c;                      // [R, B, H] carried from step to step
  uint8_t *d_sums, *d_fed;               // [R, T, B, padded_gates]
};

// Adam if there is a mean, and otherwise RMSProp. Both have PyTorch's defaults.
struct UpdateArgs {
  Work work;                       // its batch counts weights
  int members;                     // M; of a population, only one takes the step
  const int64_t* member;           // [R], or null if there is no population
  const int64_t* step;             // [], or in a population [R, M]
  const float *rate, *clip;        // [R]
  const float* gradient;           // [R, weights]
  float *weights, *mean, *square;  // [R, M * weights]
  float* peak;                     // for AMSGrad, the largest square so far; or null
};

// Without lengths it is causal, and the queries are those of the last positions.
struct AttendArgs {
  Work work;
  int positions, query_count, hidden, heads;  // T, Q, H
  int query_rows, stride;                     // a message's rows of queries; and any row's width
  float scale;
  const float *queries, *keys, *values;  // [R, B, query_rows, stride], [R, B, T, stride]
  const int64_t* lengths;                // [R, B] or null
  float* result;                         // [R, B, Q, H]
  const float* d_result;
  float *d_queries, *d_keys, *d_values;  // the last two are zeroed by the caller
};

struct DistinctArgs {
  Work work;
  int draws;              // K
  const float* uniforms;  // [R, B, K]
  const int64_t* counts;  // [R, B]
  int64_t* numbers;       // [R, B, K] from 0 to their count less one
};

struct MatchArgs {
  Work work;
  int query_count, candidate_count, width;  // Q, K, F
  int64_t table_rows;
  const float* table;    // [rows, F]
  const int64_t* rows;   // [R, B, K]
  const float* queries;  // [R, B, Q, F]
  float* scores;         // [R, B, Q, K]
  const float* d_scores;
  float* d_queries;
};

enum Fault : int {
  kNoFault,
  kBadSymbol,
  kBadLength,
  kBadValue,
  kBadPicture,
  kBadWeights,
  kBadCategorySize,
  kBadRow,
  kTooFewRows,
  kBadMember
};

inline const char* describe(Fault fault) {
  constexpr const char* kTexts[] = {
      "no fault",
      "a symbol lies outside the alphabet",
      "a length lies outside 1 to max_len",
      "an attribute's value lies outside 0 to its number of values less one",
      "the index of a picture is out of range",
      "category weights must be finite, not negative and not all zero",
      "a category that was drawn has a size outside 1 to members.shape[2]",
      "the index of a row is out of range",
      "there are fewer rows than distinct ones to draw",
      "the index of a population's member is out of range"};
  return kTexts[fault];
}

}  // namespace repro

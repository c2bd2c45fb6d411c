// What an LSTM's forward pass leaves for its backward pass.
#pragma once

#include <type_traits>

#include "common/portability.h"

namespace repro {

struct LstmShape {
  int batch, max_len, hidden, alphabet;  // B, T, H, V; the alphabet counts the end mark
};

// A view of a matrix with padded rows.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  REPRO_SHARED_FN T* operator[](int64_t row) const { return data + row * stride; }
  REPRO_SHARED_FN Rows from(int64_t row) const { return {data + row * stride, stride}; }
  template <class U = T, class = std::enable_if_t<!std::is_const_v<U>>>
  REPRO_SHARED_FN operator Rows<const U>() const {
    return {data, stride};
  }
};

// A node is one LSTM state. The roots come first, then the nodes of each time step (a level).
// The CPU packs live nodes; CUDA keeps message b's state after step t at (t + 1) B + b.
struct Tape {
  Rows<float> gates;    // [nodes, 4H] activated, in the order input, forget, cell, output
  Rows<float> c, h;     // [nodes, H]
  Rows<float> policy;   // [T, B V] the speaker's log-probabilities
  Rows<float> entropy;  // [T, B]
  int32_t* level;       // [T + 1] the first node of each level, then the end of the last
  int32_t* parent;      // [nodes]
  int32_t* input;       // [nodes] the table row that was fed in
  int32_t* chosen;      // [nodes] the symbol the speaker chose here
  int32_t* link;        // [nodes] speaking: a node's message; listening: [T, B] a message's nodes
  int64_t bytes = 0;

  REPRO_SHARED_FN Tape(uint8_t* memory, const LstmShape& s, bool speaking) {
    const int64_t nodes = static_cast<int64_t>(s.batch) * (s.max_len + 1);
    const int64_t policy_steps = speaking ? s.max_len : 0;
    // The spare row lets a vector that starts in the last gate run past its end.
    gates = take_rows(memory, nodes + 1, 4 * s.hidden);
    c = take_rows(memory, nodes, s.hidden);
    h = take_rows(memory, nodes, s.hidden);
    policy = take_rows(memory, policy_steps, padded(s.batch) * s.alphabet);
    entropy = take_rows(memory, policy_steps, s.batch);
    level = take<int32_t>(memory, s.max_len + 1);
    parent = take<int32_t>(memory, nodes);
    input = take<int32_t>(memory, nodes);
    chosen = take<int32_t>(memory, nodes);
    link = take<int32_t>(memory, nodes);
  }

  static REPRO_SHARED_FN int64_t size(const LstmShape& s, bool speaking) {
    return Tape(nullptr, s, speaking).bytes;
  }

  // One run's share of a cohort's tapes.
  static REPRO_SHARED_FN Tape of_run(const uint8_t* tapes, int64_t run, const LstmShape& s,
                                     bool speaking) {
    return {offset_or_null(const_cast<uint8_t*>(tapes), run * size(s, speaking)), s, speaking};
  }

 private:
  template <class T>
  REPRO_SHARED_FN T* take(uint8_t* memory, int64_t count) {
    T* start = reinterpret_cast<T*>(offset_or_null(memory, bytes));
    bytes += padded(count) * sizeof(T);
    return start;
  }

  REPRO_SHARED_FN Rows<float> take_rows(uint8_t* memory, int64_t rows, int64_t columns) {
    return {take<float>(memory, rows * padded(columns)), padded(columns)};
  }
};

}  // namespace repro

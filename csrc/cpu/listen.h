// An LSTM over messages. All start from zero, so messages that begin alike share their nodes:
// the tape is a trie, and each distinct prefix is computed once.
#pragma once

#include "common/args.h"
#include "cpu/lstm.h"

namespace repro::cpu::REPRO_ISA {

constexpr int kListenGroup = 1024;
constexpr int32_t kNoNode = -1;

inline void build_trie(const Tape& tape, int batch, int max_len, const int64_t* symbols,
                       const int64_t* lengths) {
  constexpr uint32_t kParentHash = 0x9E3779B1, kSymbolHash = 0x85EBCA6B;
  int bits = 2;
  while ((1 << bits) < 4 * batch) ++bits;
  Scratch scratch;
  int32_t* slots = scratch.array<int32_t>(1 << bits);
  std::fill_n(slots, 1 << bits, kNoNode);

  int next = tape.level[0] = 1;
  for (int t = 0; t < max_len; ++t) {
    const int first = tape.level[t];  // slots that hold earlier nodes count as free
    for (int64_t b = 0; b < batch; ++b) {
      int32_t& node = tape.link[t * int64_t{batch} + b];
      node = kNoNode;
      if (t >= lengths[b]) continue;
      const int32_t parent = t == 0 ? 0 : tape.link[(t - 1) * int64_t{batch} + b];
      const int32_t symbol = symbols[b * max_len + t];
      uint32_t slot = (parent * kParentHash + symbol * kSymbolHash) >> (32 - bits);
      while (slots[slot] >= first &&
             (tape.parent[slots[slot]] != parent || tape.input[slots[slot]] != symbol)) {
        slot = (slot + 1) & ((1u << bits) - 1);
      }
      if (slots[slot] < first) {
        tape.parent[next] = parent;
        tape.input[next] = symbol;
        slots[slot] = next++;
      }
      node = slots[slot];
    }
    tape.level[t + 1] = next;
  }
}

inline void listen_to(const LstmForward& lstm, const Tape& tape, int batch, int max_len,
                      const int64_t* symbols, const int64_t* lengths) {
  build_trie(tape, batch, max_len, symbols, lengths);
  std::fill_n(tape.h[0], tape.h.stride, 0.0f);
  std::fill_n(tape.c[0], tape.c.stride, 0.0f);
  for (int t = 0; t < max_len && tape.level[t + 1] > tape.level[t]; ++t) lstm.advance(tape, t);
}

// The state after message b's step t.
inline const float* state_of(const Tape& tape, int64_t batch, int64_t b, int64_t t) {
  return tape.h[tape.link[t * batch + b]];
}

// `d_states` has a padded row for each message, or with `every_state` for each of its steps.
inline void backward_through_trie(LstmBackward& lstm, const Tape& tape, const LstmShape& s,
                                  ConstMatrix d_states, bool every_state) {
  const int64_t B = s.batch, T = s.max_len;
  for (int t = T - 1; t >= 0; --t) {
    const int32_t* nodes = tape.link + t * B;
    for (int64_t b = 0; b < B; ++b) {
      const bool goes_on = t + 1 < T && nodes[B + b] != kNoNode;
      if (nodes[b] == kNoNode || (goes_on && !every_state)) continue;
      const float* d_state = d_states[every_state ? b * T + t : b];
      float* d_node = lstm.d_h[nodes[b] - tape.level[t]];
      for (int j = 0; j < s.hidden; j += kLanes) add_to(d_node + j, load(d_state + j));
    }
    lstm.retreat(tape, t);
  }
}

inline void listen(const ListenArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int64_t B = a.shape.batch, T = a.shape.max_len, H = a.shape.hidden, V = a.shape.alphabet;
  LstmShape group = a.shape;
  if (!a.tape) group.batch = std::min(group.batch, kListenGroup);
  const Tape tape = a.tape ? Tape::of_run(a.tape, run, group, false) : scratch.tape(group, false);
  const Matrix table = scratch.copy(a.table + run * V * 4 * H, V, 4 * H);
  const LstmForward lstm(scratch, table, a.w_hh + run * H * 4 * H, H);

  for (int64_t start = 0; start < B; start += group.batch) {
    const int64_t message = run * B + start, count = std::min<int64_t>(group.batch, B - start);
    const int64_t* lengths = a.lengths + message;
    listen_to(lstm, tape, count, T, a.symbols + message * T, lengths);
    for (int64_t b = 0; b < count; ++b) {
      for (int64_t t = a.every_state ? 0 : lengths[b] - 1; t < lengths[b]; ++t) {
        const int64_t row = a.every_state ? (message + b) * T + t : message + b;
        std::copy_n(state_of(tape, count, b, t), H, a.states + row * H);
      }
    }
  }
}

inline void listen_backward(const ListenBackwardArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int64_t H = a.shape.hidden, V = a.shape.alphabet;
  const int64_t rows = int64_t{a.shape.batch} * (a.every_state ? a.shape.max_len : 1);
  LstmBackward lstm(scratch, a.w_hh + run * H * 4 * H, a.shape, V);
  backward_through_trie(lstm, Tape::of_run(a.tape, run, a.shape, false), a.shape,
                        scratch.copy(a.d_states + run * rows * H, rows, H), a.every_state);
  copy_out(lstm.d_table, V, 4 * H, a.d_table + run * V * 4 * H);
  copy_out(lstm.d_w_hh, H, 4 * H, a.d_w_hh + run * H * 4 * H);
}

}  // namespace repro::cpu::REPRO_ISA

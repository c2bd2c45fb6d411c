// A block carries kRows messages of one run through all their steps, with the state in shared
// memory. The grid is (tiles of messages, runs). Every thread must make every call here.
#pragma once

#include "common/derivatives.h"
#include "cuda/launch.cuh"

namespace repro::cuda {

constexpr int kWideTile = 16, kNarrowTile = 4;
constexpr int kIdle = -1;  // the input of a message that has ended, or of a row past the batch

template <int kRows>
struct Tile {
  const int B, H;
  const int64_t run, first;  // `first` is the batch index of the tile's row 0
  float* h;                  // [H, kRows] the state, or its gradient
  float* c;                  // [kRows, H]
  float* gates;              // [kRows, 4H + 1] the odd stride spreads rows over memory banks
  float* logits;             // [kRows, V]
  int* input;                // [kRows] this step's table row, or kIdle

  static size_t bytes(const LstmShape& s) {
    return sizeof(float) * kRows * (6 * s.hidden + s.alphabet + 2);
  }

  __device__ explicit Tile(const LstmShape& s)
      : B(s.batch), H(s.hidden), run(blockIdx.y), first(int64_t{blockIdx.x} * kRows) {
    h = shared_memory;
    c = h + kRows * H;
    gates = c + kRows * H;
    logits = gates + kRows * (4 * H + 1);
    input = reinterpret_cast<int*>(logits + kRows * s.alphabet);
  }

  __device__ bool exists(int row) const { return first + row < B; }
  __device__ bool live(int row) const { return input[row] != kIdle; }
  __device__ int64_t message(int row) const { return run * B + first + row; }
  __device__ float& h_at(int row, int unit) const { return h[unit * kRows + row]; }
  __device__ float* gates_of(int row) const { return gates + row * (4 * H + 1); }

  // A row's state before step t on the tape, and its row of the backward pass's workspace.
  __device__ int64_t before(int row, int t) const { return int64_t{t} * B + first + row; }
  __device__ int64_t after(int row, int t) const { return before(row, t + 1); }

  __device__ bool any_live() const {
    bool any = false;
    for (int row = 0; row < kRows; ++row) any |= live(row);
    return any;
  }

  // Shares out [kRows, columns] among the block's threads, then waits for all of them.
  template <class Body>
  __device__ void for_each(int columns, Body body) const {
    for (int i = threadIdx.x; i < kRows * columns; i += kThreads) body(i / columns, i % columns);
    __syncthreads();
  }

  template <class Body>
  __device__ void for_each_row(Body body) const {
    for_each(1, [&](int row, int) { body(row); });
  }

  // Starts from the given states [R, B, H] or, where they are null, from zero.
  __device__ void start(const float* h0, const float* c0, const Tape& tape) const {
    for_each(H, [&](int row, int unit) {
      const bool given = h0 && exists(row);
      h_at(row, unit) = given ? h0[message(row) * H + unit] : 0.0f;
      c[row * H + unit] = given ? c0[message(row) * H + unit] : 0.0f;
      if (!tape.h.data || !exists(row)) return;
      tape.h[before(row, 0)][unit] = h_at(row, unit);
      tape.c[before(row, 0)][unit] = c[row * H + unit];
    });
  }

  __device__ void advance(const float* table, const float* w_hh, const Tape& tape, int t) const {
    const bool record = tape.h.data;
    for_each_row([&](int row) {
      if (record && exists(row)) tape.input[after(row, t)] = input[row];
    });
    if (!any_live()) return;

    for (int j = threadIdx.x; j < 4 * H; j += kThreads) {
      float sums[kRows];
      for (int row = 0; row < kRows; ++row) {
        sums[row] = live(row) ? table[input[row] * 4 * H + j] : 0.0f;
      }
      for (int k = 0; k < H; ++k) {
        const float weight = w_hh[k * 4 * H + j];
        for (int row = 0; row < kRows; ++row) sums[row] += h_at(row, k) * weight;
      }
      for (int row = 0; row < kRows; ++row) {
        if (!live(row)) continue;
        const float gate = j / H == 2 ? tanhf(sums[row]) : 1.0f / (1.0f + expf(-sums[row]));
        gates_of(row)[j] = gate;
        if (record) tape.gates[after(row, t)][j] = gate;
      }
    }
    __syncthreads();

    for_each(H, [&](int row, int unit) {
      if (!live(row)) return;
      const float* gate = gates_of(row) + unit;
      const float state = gate[H] * c[row * H + unit] + gate[0] * gate[2 * H];
      c[row * H + unit] = state;
      h_at(row, unit) = gate[3 * H] * tanhf(state);
      if (!record) return;
      tape.c[after(row, t)][unit] = state;
      tape.h[after(row, t)][unit] = h_at(row, unit);
    });
  }

  __device__ void recall_inputs(const Tape& tape, int t) const {
    __syncthreads();  // slower threads may still be reading the last step's
    for_each_row([&](int row) { input[row] = exists(row) ? tape.input[after(row, t)] : kIdle; });
  }

  // Turns the gradient of the state after step t into that of the state before it, and writes
  // the gates' gradient to the run's workspace.
  __device__ void retreat(const float* w_hh, const Tape& tape, int t, Rows<float> workspace) const {
    for_each(H, [&](int row, int unit) {
      if (!live(row)) return;
      const float* gate = tape.gates[after(row, t)] + unit;
      const Gates<float> d = cell_backward<float>(
          {gate[0], gate[H], gate[2 * H], gate[3 * H]}, tape.c[before(row, t)][unit],
          tanhf(tape.c[after(row, t)][unit]), h_at(row, unit), c[row * H + unit]);
      float *near = gates_of(row) + unit, *far = workspace[before(row, t)] + unit;
      near[0] = far[0] = d.input;
      near[H] = far[H] = d.forget;
      near[2 * H] = far[2 * H] = d.cell;
      near[3 * H] = far[3 * H] = d.output;
    });
    // Rows vary fastest, so that neighbouring threads read the same weight.
    for (int i = threadIdx.x; i < kRows * H; i += kThreads) {
      const int row = i % kRows, unit = i / kRows;
      if (!live(row)) continue;
      float sum = 0;
      for (int j = 0; j < 4 * H; ++j) sum += gates_of(row)[j] * w_hh[unit * 4 * H + j];
      h_at(row, unit) = sum;
    }
    __syncthreads();
  }
};

template <class Args>
void launch_tiles(void (*wide)(Args), void (*narrow)(Args), cudaStream_t stream, const Args& a) {
  const size_t wide_bytes = Tile<kWideTile>::bytes(a.shape);
  if (wide_bytes <= kDefaultSharedBytes) {
    launch(wide, dim3(blocks_for(a.shape.batch, kWideTile), a.runs), wide_bytes, stream, a);
  } else {
    launch(narrow, dim3(blocks_for(a.shape.batch, kNarrowTile), a.runs),
           Tile<kNarrowTile>::bytes(a.shape), stream, a);
  }
}

static_assert(sizeof(float) * kNarrowTile * (6 * kMaxHidden + kMaxAlphabet + 2) <= kMaxSharedBytes);

}  // namespace repro::cuda

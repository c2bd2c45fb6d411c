// An LSTM over messages of varying length, in one launch.
#pragma once

#include "cuda/lstm.cuh"

namespace repro::cuda {

__device__ inline int checked_input(const ListenArgs& a, int64_t message, int t) {
  const int64_t length = a.lengths[message];
  if (t == 0 && (length < 1 || length > a.shape.max_len)) report(kBadLength);
  if (t >= length) return kIdle;
  const int64_t symbol = a.symbols[message * a.shape.max_len + t];
  if (symbol >= 0 && symbol < a.shape.alphabet) return static_cast<int>(symbol);
  report(kBadSymbol);
  return kEndMark;
}

template <int kRows>
__global__ void __launch_bounds__(kThreads) listen_kernel(ListenArgs a) {
  const Tile<kRows> tile(a.shape);
  const int T = a.shape.max_len, H = a.shape.hidden, V = a.shape.alphabet;
  const Tape tape = Tape::of_run(a.tape, tile.run, a.shape, false);
  const float *table = a.table + tile.run * V * 4 * H, *w_hh = a.w_hh + tile.run * H * 4 * H;

  tile.start(nullptr, nullptr, tape);
  for (int t = 0; t < T; ++t) {
    tile.for_each_row([&](int row) {
      tile.input[row] = tile.exists(row) ? checked_input(a, tile.message(row), t) : kIdle;
    });
    tile.advance(table, w_hh, tape, t);
    tile.for_each(H, [&](int row, int unit) {
      if (a.every_state && tile.live(row)) {
        a.states[(tile.message(row) * T + t) * H + unit] = tile.h_at(row, unit);
      }
      // A finished message's state stays as it was.
      if (!a.every_state && t == T - 1 && tile.exists(row)) {
        a.states[tile.message(row) * H + unit] = tile.h_at(row, unit);
      }
    });
  }
}

// Leaves the gates' gradient in the workspace, for weight_gradient.cuh.
template <int kRows>
__global__ void __launch_bounds__(kThreads) listen_backward_kernel(ListenBackwardArgs a) {
  const Tile<kRows> tile(a.shape);
  const int T = a.shape.max_len, H = a.shape.hidden;
  const Tape tape = Tape::of_run(a.tape, tile.run, a.shape, false);
  const Rows<float> workspace = Rows<float>{a.workspace, 4 * H}.from(tile.run * T * tile.B);

  tile.for_each(H, [&](int row, int unit) {
    const bool last_only = !a.every_state && tile.exists(row);
    tile.h_at(row, unit) = last_only ? a.d_states[tile.message(row) * H + unit] : 0.0f;
    tile.c[row * H + unit] = 0;
  });
  for (int t = T - 1; t >= 0; --t) {
    tile.recall_inputs(tape, t);
    if (!tile.any_live()) continue;
    tile.for_each(a.every_state ? H : 0, [&](int row, int unit) {
      if (tile.live(row))
        tile.h_at(row, unit) += a.d_states[(tile.message(row) * T + t) * H + unit];
    });
    tile.retreat(a.w_hh + tile.run * H * 4 * H, tape, t, workspace);
  }
}

}  // namespace repro::cuda

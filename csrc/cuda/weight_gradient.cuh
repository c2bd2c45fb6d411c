// A layer's weight gradient: the sum, over all live steps, of its input times its output's
// gradient. It uses no atomics, so it is the same every time.
#pragma once

#include "cuda/lstm.cuh"

namespace repro::cuda {

constexpr int kSide = 16;      // threads along each side of a block's square
constexpr int kPerThread = 4;  // outputs along each side of a thread's square
constexpr int kSquare = kSide * kPerThread;
constexpr int kDepth = 32;  // steps staged in shared memory at a time
static_assert(kSide * kSide == kThreads);

// The gates' input is [h before the step, the symbol as one-hot]; the logits' is [h after, 1].
struct WeightGradientArgs {
  LstmShape shape;
  const uint8_t* tape;
  bool speaking, for_logits;
  Rows<const float> d_out;  // [R T B, outputs]
  int outputs, extra_rows;
  float* d_weight;  // [R, H, outputs]
  float* d_extra;   // [R, extra_rows, outputs] the table's gradient, or the bias's
};

__global__ void __launch_bounds__(kThreads) weight_gradient_kernel(WeightGradientArgs a) {
  const int B = a.shape.batch, H = a.shape.hidden;
  const int64_t run = blockIdx.z, steps = int64_t{a.shape.max_len} * B;
  const int row0 = blockIdx.y * kSquare, column0 = blockIdx.x * kSquare;
  const int x = threadIdx.x % kSide, y = threadIdx.x / kSide;
  const Tape tape = Tape::of_run(a.tape, run, a.shape, a.speaking);
  float *inputs = shared_memory, *d_outs = inputs + kDepth * kSquare;  // [kDepth, kSquare] each

  float sums[kPerThread][kPerThread] = {};
  for (int64_t start = 0; start < steps; start += kDepth) {
    for (int i = threadIdx.x; i < kDepth * kSquare; i += kThreads) {
      const int64_t step = start + i / kSquare;
      const int row = row0 + i % kSquare, column = column0 + i % kSquare;
      const int symbol = step < steps ? tape.input[B + step] : kIdle;
      inputs[i] = d_outs[i] = 0;
      if (symbol == kIdle) continue;
      inputs[i] = row < H ? tape.h[a.for_logits ? B + step : step][row]
                          : (row - H == (a.for_logits ? 0 : symbol) ? 1.0f : 0.0f);
      if (column < a.outputs) d_outs[i] = a.d_out[run * steps + step][column];
    }
    __syncthreads();
    for (int k = 0; k < kDepth; ++k) {
      for (int i = 0; i < kPerThread; ++i) {
        for (int j = 0; j < kPerThread; ++j) {
          sums[i][j] += inputs[k * kSquare + y + i * kSide] * d_outs[k * kSquare + x + j * kSide];
        }
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < kPerThread; ++i) {
    for (int j = 0; j < kPerThread; ++j) {
      const int row = row0 + y + i * kSide, column = column0 + x + j * kSide;
      if (column >= a.outputs || row >= H + a.extra_rows) continue;
      float* out = row < H ? a.d_weight + (run * H + row) * a.outputs
                           : a.d_extra + (run * a.extra_rows + row - H) * a.outputs;
      out[column] = sums[i][j];
    }
  }
}

inline void launch_weight_gradient(int runs, cudaStream_t stream, const WeightGradientArgs& a) {
  const dim3 grid(blocks_for(a.outputs, kSquare),
                  blocks_for(a.shape.hidden + a.extra_rows, kSquare), runs);
  launch(weight_gradient_kernel, grid, 2 * kDepth * kSquare * sizeof(float), stream, a);
}

}  // namespace repro::cuda

// The fused sampling loop: cell, logits, choice, feedback and stopping in one launch.
#pragma once

#include "cuda/lstm.cuh"

namespace repro::cuda {

struct Decision {
  int symbol;
  float log_total, entropy;  // a log-probability is a logit less log_total
};

// Chooses by inverse CDF from `uniform`, or by argmax if that is null.
__device__ inline Decision decide(const float* logits, int alphabet, const float* uniform) {
  int symbol = 0;
  for (int v = 1; v < alphabet; ++v) symbol = logits[v] > logits[symbol] ? v : symbol;
  const float largest = logits[symbol];

  float total = 0, weighted = 0;
  for (int v = 0; v < alphabet; ++v) {
    const float weight = expf(logits[v] - largest);
    total += weight;
    weighted += weight * (logits[v] - largest);
  }
  if (uniform) {
    const float threshold = *uniform * total;
    float cumulative = 0;
    symbol = 0;
    for (int v = 0; v < alphabet - 1; ++v) {
      cumulative += expf(logits[v] - largest);
      symbol += cumulative <= threshold;
    }
  }
  return {symbol, largest + logf(total), logf(total) - weighted / total};
}

template <int kRows>
__global__ void __launch_bounds__(kThreads) speak_kernel(SpeakArgs a) {
  const Tile<kRows> tile(a.shape);
  const int T = a.shape.max_len, H = a.shape.hidden, V = a.shape.alphabet;
  const Tape tape = Tape::of_run(a.tape, tile.run, a.shape, true);
  const float *table = a.table + tile.run * (V + 1) * 4 * H, *w_hh = a.w_hh + tile.run * H * 4 * H;
  const float *w_out = a.w_out + tile.run * H * V, *b_out = a.b_out + tile.run * V;
  const Speech& speech = a.speech;
  const int free_steps = speech.force_end ? T - 1 : T;

  tile.start(a.h0, a.c0, tape);
  tile.for_each_row([&](int row) {
    tile.input[row] = tile.exists(row) && free_steps > 0 ? V : kIdle;
    if (!tile.exists(row)) return;
    const int64_t b = tile.message(row);
    for (int t = 0; t < T; ++t) speech.symbols[b * T + t] = kEndMark;
    speech.lengths[b] = speech.force_end ? 1 : 0;
    speech.log_prob[b] = speech.entropy[b] = 0;
  });

  for (int t = 0; t < T; ++t) {
    tile.advance(table, w_hh, tape, t);
    tile.for_each(V, [&](int row, int v) {
      if (!tile.live(row)) return;
      float logit = b_out[v];
      for (int k = 0; k < H; ++k) logit += tile.h_at(row, k) * w_out[k * V + v];
      tile.logits[row * V + v] = logit;
      if (speech.logits) speech.logits[(tile.message(row) * T + t) * V + v] = logit;
    });
    tile.for_each_row([&](int row) {
      if (!tile.live(row)) return;
      const int64_t b = tile.message(row), step = b * T + t;
      const float* logits = tile.logits + row * V;
      const Decision decision = decide(logits, V, offset_or_null(speech.uniforms, step));
      int64_t symbol = speech.given ? speech.given[step] : decision.symbol;
      if (symbol < 0 || symbol >= V) {
        report(kBadSymbol);
        symbol = kEndMark;
      }
      speech.symbols[step] = symbol;
      speech.lengths[b] = t + 1 + (speech.force_end && symbol != kEndMark);
      speech.log_prob[b] += logits[symbol] - decision.log_total;
      speech.entropy[b] += decision.entropy;
      tile.input[row] = symbol != kEndMark && t + 1 < free_steps ? static_cast<int>(symbol) : kIdle;
      if (!a.tape) return;
      tape.chosen[tile.after(row, t)] = static_cast<int>(symbol);
      tape.entropy[t][tile.first + row] = decision.entropy;
      float* policy = tape.policy[t] + (tile.first + row) * V;
      for (int v = 0; v < V; ++v) policy[v] = logits[v] - decision.log_total;
    });
  }
}

// Leaves the gradients of the gates and the logits in the workspace, for weight_gradient.cuh.
template <int kRows>
__global__ void __launch_bounds__(kThreads) speak_backward_kernel(SpeakBackwardArgs a) {
  const Tile<kRows> tile(a.shape);
  const int T = a.shape.max_len, H = a.shape.hidden, V = a.shape.alphabet;
  const Tape tape = Tape::of_run(a.tape, tile.run, a.shape, true);
  const float *w_hh = a.w_hh + tile.run * H * 4 * H, *w_out = a.w_out + tile.run * H * V;
  const Rows<float> workspace = Rows<float>{a.workspace, 4 * H + V}.from(tile.run * T * tile.B);

  tile.for_each(H, [&](int row, int unit) { tile.h_at(row, unit) = tile.c[row * H + unit] = 0; });
  for (int t = T - 1; t >= 0; --t) {
    tile.recall_inputs(tape, t);
    if (!tile.any_live()) continue;
    tile.for_each(V, [&](int row, int v) {
      if (!tile.live(row)) return;
      const int64_t b = tile.message(row);
      const float log_p = tape.policy[t][(tile.first + row) * V + v];
      float d = logit_backward<float>(expf(log_p), log_p, tape.entropy[t][tile.first + row],
                                      tape.chosen[tile.after(row, t)] == v, a.d_log_prob[b],
                                      a.d_entropy[b]);
      if (a.d_logits) d += a.d_logits[(b * T + t) * V + v];
      tile.logits[row * V + v] = workspace[tile.before(row, t)][4 * H + v] = d;
    });
    tile.for_each(H, [&](int row, int unit) {
      if (!tile.live(row)) return;
      float sum = 0;
      for (int v = 0; v < V; ++v) sum += tile.logits[row * V + v] * w_out[unit * V + v];
      tile.h_at(row, unit) += sum;
    });
    tile.retreat(w_hh, tape, t, workspace);
  }
  tile.for_each(H, [&](int row, int unit) {
    if (!tile.exists(row)) return;
    a.d_h0[tile.message(row) * H + unit] = tile.h_at(row, unit);
    a.d_c0[tile.message(row) * H + unit] = tile.c[row * H + unit];
  });
}

}  // namespace repro::cuda

// Derivatives shared by the CPU (T is a vector) and CUDA (T is a float).
#pragma once

#include "common/portability.h"

namespace repro {

template <class T>
struct Gates {
  T input, forget, cell, output;
};

// Returns the gradient before the gates' activations, and turns `d_c` into that of `c_before`.
template <class T>
REPRO_SHARED_FN Gates<T> cell_backward(const Gates<T>& gate, T c_before, T tanh_c, T d_h, T& d_c) {
  const T d_state = d_c + d_h * gate.output * (1.0f - tanh_c * tanh_c);
  d_c = d_state * gate.forget;
  return {d_state * gate.cell * gate.input * (1.0f - gate.input),
          d_state * c_before * gate.forget * (1.0f - gate.forget),
          d_state * gate.input * (1.0f - gate.cell * gate.cell),
          d_h * tanh_c * gate.output * (1.0f - gate.output)};
}

// One logit's gradient, from those of the chosen symbol's log-probability and of the entropy.
template <class T>
REPRO_SHARED_FN T logit_backward(T p, T log_p, T entropy, T is_chosen, T d_log_prob, T d_entropy) {
  return d_log_prob * (is_chosen - p) - d_entropy * p * (log_p + entropy);
}

}  // namespace repro

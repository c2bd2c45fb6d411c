// The recurrent cells, pointwise. Their reference is repro/ops/cells.py.
//
// An additive cell's gates are the input's term plus the recurrent one, through the logistic
// function or, for gate kTanh, through tanh. It gets them so, since a pass of their own is quicker.
// Another cell gets both terms, and leaves kKept values for its backward pass in the second's
// place.
#pragma once

#include "common/args.h"

namespace repro {

template <class Vec>
struct State {
  Vec h, c;
};

struct Lstm {
  static constexpr int kGates = 4, kKept = 4, kTanh = 2;  // input, forget, candidate, output
  static constexpr bool kAdditive = true, kHasC = true;

  template <class Math, class Vec>
  static REPRO_SHARED_FN State<Vec> forward(Vec* gate, const Vec*, State<Vec> before) {
    const Vec c = gate[1] * before.c + gate[0] * gate[2];
    return {gate[3] * Math::tanh(c), c};
  }

  // Returns the gradient of `before`, but for what passes through the recurrent product.
  template <class Math, class Vec>
  static REPRO_SHARED_FN State<Vec> backward(const Vec* gate, State<Vec> before, State<Vec> after,
                                             State<Vec> d, Vec* d_sum, Vec*) {
    const Vec tanh_c = after.h / (gate[3] + 1e-30f);  // quicker than computing it again
    const Vec d_c = d.c + d.h * (gate[3] - after.h * tanh_c);
    d_sum[0] = d_c * gate[2] * gate[0] * (1.0f - gate[0]);
    d_sum[1] = d_c * before.c * gate[1] * (1.0f - gate[1]);
    d_sum[2] = d_c * gate[0] * (1.0f - gate[2] * gate[2]);
    d_sum[3] = d.h * after.h * (1.0f - gate[3]);
    return {Vec{}, d_c * gate[1]};
  }
};

struct Gru {
  // It keeps reset, update, the candidate's recurrent sum, and the candidate.
  static constexpr int kGates = 3, kKept = 4, kTanh = kNone;
  static constexpr bool kAdditive = false, kHasC = false;

  template <class Math, class Vec>
  static REPRO_SHARED_FN State<Vec> forward(Vec* gate, const Vec* fed, State<Vec> before) {
    gate[0] = Math::sigmoid(fed[0] + gate[0]), gate[1] = Math::sigmoid(fed[1] + gate[1]);
    gate[3] = Math::tanh(fed[2] + gate[0] * gate[2]);
    return {gate[3] + gate[1] * (before.h - gate[3]), Vec{}};
  }

  template <class Math, class Vec>
  static REPRO_SHARED_FN State<Vec> backward(const Vec* gate, State<Vec> before, State<Vec>,
                                             State<Vec> d, Vec* d_sum, Vec* d_fed) {
    d_fed[2] = d.h * (1.0f - gate[1]) * (1.0f - gate[3] * gate[3]);
    d_sum[2] = d_fed[2] * gate[0];
    d_sum[1] = d_fed[1] = d.h * (before.h - gate[3]) * gate[1] * (1.0f - gate[1]);
    d_sum[0] = d_fed[0] = d_sum[2] * gate[2] * (1.0f - gate[0]);
    return {d.h * gate[1], Vec{}};
  }
};

struct Rnn {
  static constexpr int kGates = 1, kKept = 1, kTanh = 0;
  static constexpr bool kAdditive = true, kHasC = false;

  template <class Math, class Vec>
  static REPRO_SHARED_FN State<Vec> forward(Vec* gate, const Vec*, State<Vec>) {
    return {gate[0], Vec{}};
  }

  template <class Math, class Vec>
  static REPRO_SHARED_FN State<Vec> backward(const Vec* gate, State<Vec>, State<Vec>, State<Vec> d,
                                             Vec* d_sum, Vec*) {
    d_sum[0] = d.h * (1.0f - gate[0] * gate[0]);
    return {Vec{}, Vec{}};
  }
};

struct CellSizes {
  int gates, kept, tanh_gate;
  bool additive, has_c;

  template <class Cell>
  static REPRO_SHARED_FN CellSizes of() {
    return {Cell::kGates, Cell::kKept, Cell::kTanh, Cell::kAdditive, Cell::kHasC};
  }
};

REPRO_SHARED_FN CellSizes sizes_of(CellKind kind) {
  if (kind == CellKind::kLstm) return CellSizes::of<Lstm>();
  return kind == CellKind::kGru ? CellSizes::of<Gru>() : CellSizes::of<Rnn>();
}

template <class Body>
REPRO_TEAM_FN void with_cell(CellKind kind, Body body) {
  if (kind == CellKind::kLstm) return body(Lstm{});
  return kind == CellKind::kGru ? body(Gru{}) : body(Rnn{});
}

}  // namespace repro

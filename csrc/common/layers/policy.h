// From states to a distribution over each attribute's values. A sender's symbol is one attribute.
#pragma once

#include "common/layers/affine.h"
#include "common/layers/softmax.h"

namespace repro {

template <class Team>
class Policy {
  const Affine<Team> out_;
  const Attributes* const attributes_;  // null for one, of every output
  const int V, A;
  float* const totals_;

 public:
  const Matrix log_p, entropy;  // [capacity, V], [A, capacity]
  // For each of the states in hand.
  const Matrix weights;             // going forward, unscaled probabilities
  const Matrix d_log_p, d_entropy;  // going backward, for the caller to add to

  REPRO_SHARED_FN Policy(const AffineShape& shape, const Attributes* attributes, int64_t capacity,
                         const float* layer, const Work& work, Memory& memory)
      : out_(shape, layer, work.backward, memory),
        attributes_(attributes),
        V(shape.outputs),
        A(attributes ? attributes->count : 1),
        totals_(memory.local.array<float>(work.part_size)),
        log_p(memory.tape.aligned_matrix(capacity, V)),
        entropy(memory.tape.matrix(A, capacity)),
        weights(memory.local.aligned_matrix(work.part_size, V)),
        d_log_p(weights),
        d_entropy(memory.local.matrix(A, work.part_size)) {}

  REPRO_SHARED_FN int first(int attribute) const {
    return attributes_ ? attributes_->first[attribute] : 0;
  }
  REPRO_SHARED_FN int values(int attribute) const {
    return attributes_ ? attributes_->values(attribute) : V;
  }

  REPRO_TEAM_FN void prepare(Team& team) const { out_.prepare(team); }

  // Fills `count` rows of the tape, from `start`.
  template <class States>
  REPRO_TEAM_FN void forward(Team& team, int start, int count, States states,
                             bool bars_end = false) const {
    out_.forward(team, count, states, weights);
    if (bars_end) team.for_each(count, [&](int i) { weights(i)[kEndMark] = kImpossible; });
    for (int a = 0; a < A; ++a) {
      const Matrix own = weights.from_column(first(a)),
                   out = log_p.from(start).from_column(first(a));
      log_softmax(team, count, values(a), own.read(), out, own, entropy(a) + start, totals_);
    }
  }

  REPRO_TEAM_FN void start_backward(Team& team, int count) const {
    clear(team, d_log_p.data, count * d_log_p.stride);
    for (int a = 0; a < A; ++a) clear(team, d_entropy(a), count);
  }

  // Adds to `d_states` and to `gradient`.
  template <class States, class DStates>
  REPRO_TEAM_FN void backward(Team& team, int start, int count, States states, DStates d_states,
                              float* gradient) const {
    for (int a = 0; a < A; ++a) {
      log_softmax_backward(team, count, values(a), log_p.from(start).from_column(first(a)).read(),
                           entropy(a) + start, d_entropy(a), d_log_p.from_column(first(a)),
                           totals_);
    }
    out_.add_gradient(team, count, states, d_log_p, gradient);
    out_.multiply(team, count, d_log_p, d_states, d_states);
  }
};

}  // namespace repro

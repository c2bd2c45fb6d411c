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

 public:
  const Matrix log_p, entropy;  // [capacity, V], [capacity, A]
  // A row for each of the states in hand.
  const Matrix weights;             // going forward, unscaled probabilities
  const Matrix d_log_p, d_entropy;  // going backward, for the caller to add to

  REPRO_SHARED_FN Policy(const AffineShape& shape, const Attributes* attributes, int64_t capacity,
                         const float* layer, const Work& work, Memory& memory)
      : out_(shape, layer, work.backward, memory),
        attributes_(attributes),
        V(shape.outputs),
        A(attributes ? attributes->count : 1),
        log_p(memory.tape.matrix(capacity, V)),
        entropy(memory.tape.matrix(capacity, A)),
        weights(memory.local.matrix(work.part_size, V)),
        d_log_p(weights),
        d_entropy(memory.local.matrix(work.part_size, A)) {}

  REPRO_SHARED_FN int first(int attribute) const {
    return attributes_ ? attributes_->first[attribute] : 0;
  }
  REPRO_SHARED_FN int values(int attribute) const {
    return attributes_ ? attributes_->values(attribute) : V;
  }

  REPRO_TEAM_FN void prepare(Team& team) const { out_.prepare(team); }

  // Fills `count` rows of the tape, from `start`.
  template <class States>
  REPRO_TEAM_FN void forward(Team& team, int start, int count, States states) const {
    out_.forward(team, count, states, weights);
    for (int a = 0; a < A; ++a) {
      const int at = first(a), size = values(a);
      const Matrix logits = weights, out = log_p.from(start), entropies = entropy.from(start);
      team.for_each(count, [=](int i) {
        entropies(i)[a] = log_softmax<Team>(logits(i) + at, size, out(i) + at, logits(i) + at);
      });
    }
  }

  REPRO_TEAM_FN void start_backward(Team& team, int count) const {
    clear(team, d_log_p.data, int64_t{count} * V), clear(team, d_entropy.data, int64_t{count} * A);
  }

  // Adds to `d_states` and to `gradient`.
  template <class States, class DStates>
  REPRO_TEAM_FN void backward(Team& team, int start, int count, States states, DStates d_states,
                              float* gradient) const {
    for (int a = 0; a < A; ++a) {
      const int at = first(a), size = values(a);
      const Matrix out = log_p.from(start), entropies = entropy.from(start);
      team.for_each(count, [=, d = d_log_p, d_entropies = d_entropy](int i) {
        log_softmax_backward<Team>(out(i) + at, size, entropies(i)[a], d_entropies(i)[a], d(i) + at);
      });
    }
    out_.add_gradient(team, count, states, d_log_p, gradient);
    out_.multiply(team, count, d_log_p, d_states, d_states);
  }
};

}  // namespace repro

// A sender's input layer, which gives the roots their states.
#pragma once

#include "common/layers/recurrence.h"

namespace repro {

template <class Team>
class Start {
 public:
  REPRO_SHARED_FN Start(const SendArgs& args, const float* weights, Task task, Memory& memory)
      : a(args),
        H(a.recurrence.hidden),
        A(a.attributes.count),
        count_(task.count),
        weights_(weights),
        objects_{offset_or_null(a.objects, task.first * A), A},
        x_{offset_or_null(a.x, task.first * a.width), a.width},
        d_x_{offset_or_null(a.d_x, task.first * a.width), a.width},
        to_h_(A ? AffineShape{} : a.to_h, weights, a.work.backward, memory),
        to_c_(a.to_c, weights, a.work.backward, memory),
        example_(memory.tape.array<int32_t>(a.work.part_size)) {}

  REPRO_TEAM_FN void prepare(Team& team) const {
    if (!a.work.backward || a.d_x) to_h_.prepare(team), to_c_.prepare(team);
  }

  REPRO_TEAM_FN void forward(Team& team, const Recurrence<Team>& r) const {
    if (A) return look_up(team, r);
    team.for_each(count_, [root = r.node_of(0)](int b) { root[b] = b; });
    r.plant(team, count_);
    if (to_h_.exists()) {
      to_h_.forward(team, count_, x_, r.h);
      if (to_c_.exists()) to_c_.forward(team, count_, x_, r.c);
      return;
    }
    copy(team, count_, H, x_, r.h);
    if (a.width > H) copy(team, count_, H, ConstMatrix{x_.data + H, a.width}, r.c);
  }

  REPRO_TEAM_FN void backward(Team& team, const Recurrence<Team>& r, float* gradient) const {
    if (A) {
      const auto d_h = [d = r.d_h](int i, auto lanes) { return lanes.load(d(i)); };
      for (int k = 0; k <= A; ++k) {
        team.scatter(r.first(0), H, [&](int i) { return gradient + row_of(team, i, k); }, d_h);
      }
    } else if (to_h_.exists()) {
      to_h_.add_gradient(team, count_, x_, r.d_h, gradient);
      if (to_c_.exists()) to_c_.add_gradient(team, count_, x_, r.d_c, gradient);
      if (!a.d_x) return;
      to_h_.multiply(team, count_, r.d_h, repeated(nullptr), d_x_);
      if (to_c_.exists()) to_c_.multiply(team, count_, r.d_c, d_x_, d_x_);
    } else if (a.d_x) {
      copy(team, count_, H, r.d_h, d_x_);
      if (a.width > H) copy(team, count_, H, r.d_c, Matrix{d_x_.data + H, a.width});
    }
  }

 private:
  // Equal objects may share a root. They are told apart one attribute at a time.
  REPRO_TEAM_FN void look_up(Team& team, const Recurrence<Team>& r) const {
    int32_t *root = r.node_of(0), roots = 0;
    for (int k = 0; k < A; ++k) {
      roots = team.compact(
          count_, [&](int b) { return int64_t{k ? root[b] : 0} << 32 | value_of(team, b, k); },
          [&](int b, int slot, bool) { root[b] = slot, example_[slot] = b; });
    }
    r.plant(team, roots);
    for (int k = 0; k <= A; ++k) {
      team.for_each(roots, H, [&](int i, auto lanes) {
        lanes.add(r.h(i), lanes.load(weights_ + row_of(team, i, k)));
      });
    }
  }

  REPRO_TEAM_FN int64_t value_of(Team& team, int b, int attribute) const {
    return checked(team, objects_(b)[attribute], a.attributes.values(attribute), kBadValue);
  }

  // Where a root's k-th term lies among the weights: an attribute's row, and last the bias.
  REPRO_TEAM_FN int64_t row_of(Team& team, int root, int k) const {
    if (k == A) return a.to_h.bias;
    return a.to_h.weight + (a.attributes.first[k] + value_of(team, example_[root], k)) * H;
  }

  const SendArgs& a;
  const int H, A, count_;
  const float* const weights_;
  const Rows<const int64_t> objects_;
  const ConstMatrix x_;
  const Matrix d_x_;
  const Affine<Team> to_h_, to_c_;
  int32_t* const example_;  // a message of each root
};

}  // namespace repro

// A receiver's guess at each attribute, after the message or after each of its symbols.
#pragma once

#include "common/layers/policy.h"
#include "common/layers/recurrence.h"

namespace repro {

template <class Team>
class Classifier {
 public:
  REPRO_SHARED_FN Classifier(const ReceiveArgs& args, const float* weights, int64_t nodes,
                             Task task, Memory& memory)
      : a(args),
        task(task),
        A(a.attributes.count),
        policy_(a.out, &a.attributes, a.every_position ? nodes : a.work.part_size, weights, a.work,
                memory),
        row_of_(memory.tape.array<int32_t>(a.work.part_size)),
        node_at_(memory.tape.array<int32_t>(a.work.part_size)),
        rows_(memory.tape.array<int32_t>(1)),
        d_last_(memory.local.matrix(a.work.backward * a.work.part_size, a.out.inputs)) {}

  REPRO_TEAM_FN void prepare(Team& team) const { policy_.prepare(team); }

  REPRO_TEAM_FN void forward(Team& team, const Recurrence<Team>& r, const int32_t* lengths) const {
    clear(team, a.cross_entropy + task.first * A, task.count * A);
    clear(team, a.entropy + task.first * A, task.count * A);
    if (a.every_position) {
      for (int t = 0; t < a.recurrence.max_len && r.size(t) > 0; ++t) {
        const int start = r.first(t);
        policy_.forward(team, start, r.size(t), r.h.from(start));
        team.for_each(task.count, [&](int b) {
          if (t >= lengths[b]) return;
          score(team, b, start, r.node(t, b) - start, 1.0f / lengths[b], t + 1 == lengths[b]);
        });
      }
      return;
    }
    // Equal messages end at one node, and so may share a row.
    const auto last = [&](int b) -> int64_t { return r.node(lengths[b] - 1, b); };
    const int rows = team.compact(task.count, last, [&](int b, int slot, bool) {
      row_of_[b] = slot, node_at_[slot] = last(b);
    });
    team.for_each(1, [&](int) { *rows_ = rows; });
    policy_.forward(team, 0, rows, [h = r.h, node = node_at_](int i) { return h(node[i]); });
    team.for_each(task.count, [&](int b) { score(team, b, 0, row_of_[b], 1.0f, true); });
  }

  REPRO_TEAM_FN void start_backward(Team& team, const Recurrence<Team>& r, float* gradient) const {
    if (a.every_position) return;
    policy_.start_backward(team, *rows_);
    team.for_each(task.count, [&](int b) { score_backward(team, b, row_of_[b], 1.0f); });
    clear(team, d_last_.data, *rows_ * d_last_.stride);
    policy_.backward(
        team, 0, *rows_, [h = r.h, node = node_at_](int i) { return h(node[i]); }, d_last_,
        gradient);
  }

  REPRO_TEAM_FN void inject(Team& team, const Recurrence<Team>& r, const int32_t* lengths, int t,
                            float* gradient) const {
    const int start = r.first(t), count = r.size(t);
    if (!a.every_position) {
      team.for_each(*rows_, [&](int i) {
        const int row = node_at_[i] - start;
        if (row < 0 || row >= count) return;
        Team::along(a.out.inputs,
                    [&](auto lanes) { lanes.add(r.d_h(row), lanes.load(d_last_(i))); });
      });
      return;
    }
    policy_.start_backward(team, count);
    team.for_each(task.count, [&](int b) {
      if (t < lengths[b]) score_backward(team, b, r.node(t, b) - start, 1.0f / lengths[b]);
    });
    policy_.backward(team, start, count, r.h.from(start), r.d_h, gradient);
  }

 private:
  REPRO_TEAM_FN int64_t target(Team& team, int64_t at, int k) const {
    return policy_.first(k) + checked(team, a.targets[at], policy_.values(k), kBadValue);
  }

  REPRO_TEAM_FN void score(Team& team, int b, int start, int row, float share, bool is_last) const {
    for (int k = 0; k < A; ++k) {
      const int64_t at = (task.first + b) * A + k;
      a.cross_entropy[at] -= share * policy_.log_p(start + row)[target(team, at, k)];
      a.entropy[at] += share * policy_.entropy(k)[start + row];
      if (!is_last) continue;
      a.choice[at] = argmax<Team>(policy_.weights(row) + policy_.first(k), policy_.values(k));
    }
  }

  REPRO_TEAM_FN void score_backward(Team& team, int b, int row, float share) const {
    for (int k = 0; k < A; ++k) {
      const int64_t at = (task.first + b) * A + k;
      if (a.d_cross_entropy) {
        policy_.d_log_p(row)[target(team, at, k)] -= share * a.d_cross_entropy[at];
      }
      if (a.d_entropy) policy_.d_entropy(k)[row] += share * a.d_entropy[at];
    }
  }

  const ReceiveArgs& a;
  const Task task;
  const int A;
  const Policy<Team> policy_;
  int32_t *const row_of_, *const node_at_, *const rows_;
  const Matrix d_last_;
};

}  // namespace repro

// A recurrent cell over a part's messages, one step at a time.
//
// A node is one state. The roots come first, and then each step's nodes. Finished messages have
// none, and messages that begin alike may share theirs, which makes the tape a trie.
// Mixtures of symbols share nothing, so there a step has each message's node, in order.
#pragma once

#include "common/cells.h"
#include "common/layers/affine.h"

namespace repro {

template <class Team>
class Recurrence {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;
  // Steps with few nodes wait for others, to make the weights' gradient one deep product.
  static constexpr int kFewestWaiting = 128;
  static constexpr int kRowsAhead = 2;  // of the tape, which is fetched before it is read

  const RecurrenceShape s;
  const CellSizes cell_;
  const int H, G, B, count_;  // G is the gates' width; B the room for messages
  const float* const weights_;

 public:
  const int64_t capacity;  // in nodes
  int32_t* const level;    // [T + 2] where the roots start, each step's nodes, and the last's end
  const Rows<int32_t> node_of;  // [T + 1, B] each message's root and nodes; kNone after its end

 private:
  const Matrix kept_;  // a node is one row: what the cell keeps, h, and any c

 public:
  const Matrix h, c;
  Matrix d_h, d_c;                  // going backward, the gradient of the current level's nodes
  const Matrix mixture, d_mixture;  // what each node is fed, for the caller to fill before its step

  REPRO_SHARED_FN Recurrence(const RecurrenceShape& shape, const float* weights, const Work& work,
                             Task task, Memory& memory)
      : s(shape),
        cell_(sizes_of(s.cell)),
        H(s.hidden),
        G(cell_.gates * H),
        B(work.part_size),
        count_(task.count),
        weights_(weights),
        capacity(int64_t{B} * (s.max_len + 1)),
        level(memory.tape.array<int32_t>(s.max_len + 2)),
        node_of{memory.tape.array<int32_t>(capacity), B},
        kept_(memory.tape.aligned_matrix(capacity, kept_width() + (1 + cell_.has_c) * H)),
        h{offset_or_null(kept_.data, kept_width()), kept_.stride},
        c{offset_or_null(h.data, H), h.stride},
        d_h(memory.local.aligned_matrix(work.backward * B, H)),
        d_c(memory.local.aligned_matrix(work.backward * B, H)),
        mixture(memory.tape.aligned_matrix(s.mixed * capacity, s.symbols)),
        d_mixture(memory.local.aligned_matrix(s.mixed * work.backward * capacity, s.symbols)),
        parent_(memory.tape.array<int32_t>(capacity)),
        symbol_(memory.tape.array<int32_t>(capacity)),
        input_(s.input, weights, work.backward, memory),
        recurrent_(s.recurrent, weights, work.backward, memory),
        input_again_(s.mixed && work.backward ? s.input : AffineShape{}, weights, false, memory),
        table_(memory.shared.matrix(s.symbols, s.mixed ? G : round_up(G, kLineFloats))),
        mixer_(work.backward ? Team::operand(memory.shared, s.mixed * G, s.symbols)
                             : Team::operand(memory.shared, s.mixed * s.symbols, G)),
        mixed_(memory.local.aligned_matrix(s.mixed * !work.backward * B, G)),
        slopes_(memory.shared.array<float>(G)),
        d_table_(table_.data, s.symbols * table_.stride, work, memory),
        room_(work.backward * greater(B, kFewestWaiting)),
        d_sums_(memory.local.aligned_matrix(room_, G)),
        d_fed_(cell_.additive ? d_sums_ : memory.local.aligned_matrix(room_, G)),
        d_parent_h_(memory.local.aligned_matrix(work.backward * B, H)),
        d_parent_c_(memory.local.aligned_matrix(work.backward * B, H)) {}

  // Step t's nodes are those of level t + 1.
  REPRO_SHARED_FN int first(int t) const { return level[t + 1]; }
  REPRO_SHARED_FN int size(int t) const { return level[t + 2] - level[t + 1]; }
  REPRO_SHARED_FN int node(int t, int message) const { return node_of(t + 1)[message]; }

  // What each symbol feeds the gates is computed once, as a table.
  REPRO_TEAM_FN void prepare(Team& team) const {
    input_.prepare(team), recurrent_.prepare(team);
    const bool backward = room_ > 0;  // when the table goes on to hold its gradient
    if (backward && !s.mixed) return;
    input_again_.prepare(team);
    (backward ? input_again_ : input_).forward(team, s.symbols, embedding(), table_);
    team.for_each(G, [slopes = slopes_, from = cell_.tanh_gate * H, H = H](int j) {
      slopes[j] = j >= from && j < from + H ? 2 : 1;
    });
    team.for_each(cell_.additive * s.symbols, G,
                  [table = table_, bias = recurrent_.bias()](int i, auto lanes) {
                    lanes.add(table(i), lanes.load(bias));
                  });
    if (s.mixed) team.prepare(mixer_, table_.data, backward);
  }

  // Call it once `node_of(0)` is filled. The roots' states are zero.
  REPRO_TEAM_FN void plant(Team& team, int roots) const {
    team.for_each(1, [&](int) { level[0] = 0, level[1] = roots; });
    team.for_each(roots, (1 + cell_.has_c) * H,
                  [h = h](int i, auto lanes) { lanes.store(h(i), Vec{}); });
  }

  // Takes step t, in which each message feeds `symbol_of(message)`, or kNone if it has ended.
  template <class SymbolOf>
  REPRO_TEAM_FN void advance(Team& team, int t, SymbolOf symbol_of) const {
    const int start = first(t);
    const int32_t* before = node_of(t);
    int32_t *now = node_of(t + 1), *parent = parent_, *symbol = symbol_;
    team.for_each(count_, [=](int b) { now[b] = symbol_of(b); });
    const int count = team.compact(
        count_, [=](int b) { return now[b] == kNone ? kNone : int64_t{before[b]} << 32 | now[b]; },
        [=](int b, int slot, bool is_first) {
          if (is_first) parent[start + slot] = before[b], symbol[start + slot] = now[b];
          now[b] = start + slot;
        });
    team.for_each(1, [&](int) { level[t + 2] = start + count; });
    if (count > 0) with_cell(s.cell, [&](auto cell) { step(team, cell, start, count); });
  }

  REPRO_TEAM_FN void advance_mixed(Team& team, int t) const {
    team.multiply(count_, mixture.from(first(t)), mixer_, repeated(nullptr), mixed_);
    advance(team, t, [](int b) { return b; });
  }

  // Walks from the last step to the first. `inject(t)` adds to `d_h` what step t's states got
  // from elsewhere. With `to_roots`, `d_h` and `d_c` end as the roots' gradient.
  template <class Inject>
  REPRO_TEAM_FN void backward(Team& team, int part, float* gradient, bool to_roots, Inject inject) {
    const Matrix d_table{d_table_.start(team, part), table_.stride};
    int last = s.max_len - 1;
    while (last >= 0 && size(last) == 0) --last;
    // Each step leaves its own rows zero again, for the step that they serve next.
    const Matrix sums[] = {d_h, d_c, d_parent_h_, d_parent_c_};
    for (const Matrix& sum : sums) clear(team, sum.data, count_ * sum.stride);
    int waiting = 0;  // the last rows of `d_sums_`
    for (int t = last; t >= 0; --t) {
      if (t > 0) team.expect(kept_(first(t - 2)), kept_(first(t - 1)));
      inject(t);
      waiting += size(t);
      const bool goes_on = t > 0 || to_roots;
      with_cell(s.cell, [&](auto cell) { step_back(team, cell, t, room_ - waiting, goes_on); });
      if (s.mixed) {
        team.multiply(size(t), d_fed_.from(room_ - waiting), mixer_, repeated(nullptr),
                      d_mixture.from(first(t)));
      }
      if (t > 0 && waiting + size(t - 1) <= room_) continue;
      add_gradients(team, first(t), waiting, d_table, gradient);
      waiting = 0;
    }
  }

  // Once all parts are done, and `gradient` is their sum.
  REPRO_TEAM_FN void finish_backward(Team& team, float* gradient) const {
    d_table_.add_up(team);
    input_.add_gradient(team, s.symbols, embedding(), table_, gradient);
    const Matrix d_embedding{gradient + s.embedding, s.input.inputs};
    input_.multiply(team, s.symbols, table_, repeated(nullptr), d_embedding);
    if (cell_.additive) recurrent_.add_bias_gradient(team, s.symbols, table_, gradient);
  }

 private:
  // A load stalls on a store just before it whose vector overlaps, even in unused lanes.
  REPRO_SHARED_FN int kept_width() const { return round_up(cell_.kept * H, kLineFloats); }

  REPRO_SHARED_FN ConstMatrix embedding() const { return {weights_ + s.embedding, s.input.inputs}; }

  template <class Cell>
  REPRO_TEAM_FN void step(Team& team, Cell, int start, int count) const {
    const int32_t *parent = parent_ + start, *symbol = symbol_ + start;
    const Matrix h = this->h, c = this->c, kept = kept_.from(start);
    const Matrix table = s.mixed ? mixed_ : table_;
    const int64_t H = this->H;
    const float* bias = recurrent_.bias();
    team.expect(kept_(start + count), kept_(lesser(start + 2 * count, capacity)));
    recurrent_.multiply(
        team, count, [=](int i) { return h(parent[i]); },
        [=](int i) -> const float* { return Cell::kAdditive ? table(symbol[i]) : bias; }, kept);
    team.for_each(
        Cell::kAdditive ? count : 0, G,
        [=, slopes = slopes_](int i, auto lanes) {
          return Math::squash(lanes.load(kept(i)), lanes.load(slopes));
        },
        [=](int i, auto lanes, Vec gate) { lanes.store(kept(i), gate); });
    struct Stepped {
      Vec gate[Cell::kKept];
      State<Vec> after;
    };
    team.for_each(
        count, H,
        [=](int i, auto lanes) {
          Stepped found;
          Vec fed[Cell::kGates];
          State<Vec> before{Vec{}, Vec{}};
          for (int g = 0; g < Cell::kGates; ++g) {
            found.gate[g] = lanes.load(kept(i) + g * H);
            if (!Cell::kAdditive) fed[g] = lanes.load(table(symbol[i]) + g * H);
          }
          if (!Cell::kAdditive) before.h = lanes.load(h(parent[i]));
          if (Cell::kHasC) before.c = lanes.load(c(parent[i]));
          found.after = Cell::template forward<Math>(found.gate, fed, before);
          return found;
        },
        [=](int i, auto lanes, const Stepped& found) {
          for (int g = 0; g < Cell::kKept && !Cell::kAdditive; ++g)
            lanes.store(kept(i) + g * H, found.gate[g]);
          lanes.store(h(start + i), found.after.h);
          if (Cell::kHasC) lanes.store(c(start + i), found.after.c);
        });
  }

  template <class Cell>
  REPRO_TEAM_FN void step_back(Team& team, Cell, int t, int row, bool to_parents) {
    const int start = first(t), count = size(t), first_parent = first(t - 1);
    const int32_t* parent = parent_ + start;
    const Matrix h = this->h, c = this->c, kept = kept_.from(start);
    const Matrix d_h = this->d_h, d_c = this->d_c, d_before_h = d_parent_h_,
                 d_before_c = d_parent_c_;
    const Matrix d_sums = d_sums_.from(row), d_feds = d_fed_.from(row);
    const int64_t H = this->H;
    team.for_each(count, H, [=](int i, auto lanes) {
      Vec gate[Cell::kKept], d_sum[Cell::kGates], d_fed[Cell::kGates];
      State<Vec> before{Vec{}, Vec{}}, after = before, d{lanes.load(d_h(i)), Vec{}};
      for (int g = 0; g < Cell::kKept; ++g) {
        gate[g] = lanes.load(kept(i) + g * H);
        Team::prefetch_near(kept(i + kRowsAhead) + g * H + lanes.column);
      }
      if (!Cell::kAdditive) before.h = lanes.load(h(parent[i]));
      if (Cell::kHasC) {
        Team::prefetch_near(c(parent[i] + kRowsAhead) + lanes.column);
        Team::prefetch_near(h(start + i + kRowsAhead) + lanes.column);
        before.c = lanes.load(c(parent[i])), after.h = lanes.load(h(start + i));
        d.c = lanes.load(d_c(i));
      }
      d = Cell::template backward<Math>(gate, before, after, d, d_sum, d_fed);
      for (int g = 0; g < Cell::kGates; ++g) {
        lanes.store(d_sums(i) + g * H, d_sum[g]);
        if (!Cell::kAdditive) lanes.store(d_feds(i) + g * H, d_fed[g]);
      }
      lanes.store(d_h(i), Vec{});
      if (Cell::kHasC) lanes.store(d_c(i), Vec{});
      if (!to_parents) return;
      if (!Cell::kAdditive) lanes.add(d_before_h(parent[i] - first_parent), d.h);
      if (Cell::kHasC) lanes.add(d_before_c(parent[i] - first_parent), d.c);
    });
    const auto of_parent = [=](int i) { return d_before_h(parent[i] - first_parent); };
    if (to_parents) recurrent_.multiply(team, count, d_sums, of_parent, of_parent);
    team.for_each(1, [&](int) {
      this->d_h = d_before_h, d_parent_h_ = d_h, this->d_c = d_before_c, d_parent_c_ = d_c;
    });
  }

  REPRO_TEAM_FN void add_gradients(Team& team, int start, int count, Matrix d_table,
                                   float* gradient) const {
    const int32_t *parent = parent_ + start, *symbol = symbol_ + start;
    const Matrix h = this->h, d_sums = d_sums_.from(room_ - count),
                 d_fed = d_fed_.from(room_ - count);
    recurrent_.add_weight_gradient(
        team, count, [=](int i) { return h(parent[i]); }, d_sums, gradient);
    if (!cell_.additive) recurrent_.add_bias_gradient(team, count, d_sums, gradient);
    if (s.mixed) {
      return team.accumulate(count, mixture.from(start), s.symbols, d_fed, G, d_table.data);
    }
    team.scatter(
        count, G, [=](int i) { return d_table(symbol[i]); },
        [=](int i, auto lanes) { return lanes.load(d_fed(i)); });
  }

  int32_t *const parent_, *const symbol_;
  const Affine<Team> input_, recurrent_, input_again_;
  const Matrix table_;   // going backward, its gradient
  const Operand mixer_;  // the table, to multiply mixtures by
  const Matrix mixed_;   // that product, for each message
  float* const slopes_;  // of each gate's activation, for `Math::squash`
  const PartSums d_table_;
  const int room_;
  const Matrix d_sums_, d_fed_;
  Matrix d_parent_h_, d_parent_c_;
};

}  // namespace repro

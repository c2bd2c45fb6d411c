// Uniform numbers, and the batched distractor sampler.
// Their references are repro/ops/uniform.py and episodes.py.
#pragma once

#include <cfloat>

#include "common/philox.h"
#include "common/task.h"

namespace repro {

template <class Team>
class Kernel<Team, UniformArgs> {
 public:
  static REPRO_SHARED_FN bool has_phase(const UniformArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const UniformArgs& args, Task task, Memory&) : a(args), task(task) {}

  REPRO_TEAM_FN void run(Team& team, int) const {
    UniformStream stream(a.keys + 2 * task.run, *a.step, a.purpose);
    const int64_t first = int64_t{task.part} * a.work.part_size;
    const int whole = lesser(task.count, a.count / kPhiloxWords - first);
    float* out = a.out + task.run * a.count;
    team.for_each(whole,
                  [=](int i) { stream.generate(first + i, out + (first + i) * kPhiloxWords); });
    team.for_each(whole < task.count ? a.count % kPhiloxWords : 0,
                  [&](int i) { out[a.count - 1 - i] = stream.at(a.count - 1 - i); });
  }

 private:
  const UniformArgs& a;
  const Task task;
};

template <class Team>
class Kernel<Team, EpisodeArgs> {
 public:
  static REPRO_SHARED_FN bool has_phase(const EpisodeArgs&, int phase) { return phase < 2; }

  REPRO_SHARED_FN Kernel(const EpisodeArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        C(a.category_count),
        K(a.distractors),
        cumulative_{memory.shared.array<double>(int64_t{C + 1} * C), C},
        each_(3 + 2 * K),
        uniforms_(memory.local.array<float>(int64_t{a.work.part_size} * each_ + kPhiloxWords)) {}

  REPRO_TEAM_FN void run(Team& team, int phase) const {
    if (phase == 0) return team.for_each(C + 1, [&](int row) { cumulate(row); });
    const UniformStream stream(a.keys + 2 * task.run, *a.step, a.purpose);
    const int64_t first = int64_t{task.part} * a.work.part_size * each_ / kPhiloxWords;
    team.for_each(groups_of(task.count * each_, kPhiloxWords), [=, out = uniforms_](int i) {
      stream.generate(first + i, out + i * kPhiloxWords);
    });
    for (int k = 0; k <= K; ++k)
      team.for_each(task.count, [&](int i) { draw_category(team, i, k); });
    team.for_each(task.count, [&](int i) { draw_pictures(team, i); });
  }

 private:
  // A row for each target's distractors, then the targets' own. No distribution totals zero.
  REPRO_TEAM_FN void cumulate(int row) const {
    const float* weights = row == C ? a.target_weights + task.run * C
                                    : a.distractor_weights + (task.run * C + row) * C;
    double total = 0, *out = cumulative_(row);
    bool valid = true;
    for (int i = 0, count = C; i < count; ++i) {
      const float weight = i == row ? 0.0f : weights[i];
      valid &= (weight >= 0) & (weight <= FLT_MAX);
      out[i] = total += weight;
    }
    if (!valid) out[C - 1] = 0;
  }

  REPRO_TEAM_FN void draw_category(Team& team, int i, int k) const {
    int64_t* categories = a.categories + (task.first + i) * (1 + K);
    const double* cumulative = cumulative_(k ? categories[0] : C);
    if (cumulative[C - 1] == 0) team.report(kBadWeights);
    const double threshold = uniforms_[i * each_ + k] * cumulative[C - 1];
    int low = 0;
    for (int span = C; span > 1; span -= span / 2) {
      low += (cumulative[low + span / 2 - 1] <= threshold) * (span / 2);
    }
    categories[k] = low;
  }

  REPRO_TEAM_FN void draw_pictures(Team& team, int i) const {
    const int64_t* categories = a.categories + (task.first + i) * (1 + K);
    int64_t* pictures = a.pictures + (task.first + i) * (2 + K);
    for (int k = 0; k < 2 + K; ++k) {
      const int64_t row = task.run * C + categories[k ? k - 1 : 0];
      const double size =
          1 + checked(team, a.sizes[row] - int64_t{1}, a.capacity, kBadCategorySize);
      pictures[k] = a.members[row * a.capacity + int(uniforms_[i * each_ + 1 + K + k] * size)];
    }
  }

  const EpisodeArgs& a;
  const Task task;
  const int C, K;
  const Rows<double> cumulative_;
  const int each_;  // uniform numbers in an episode; a part starts a Philox block
  float* const uniforms_;
};

}  // namespace repro

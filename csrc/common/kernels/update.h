// One step of Adam or RMSProp, after clipping each element. Its reference is repro/ops/update.py.
#pragma once

#include <math.h>

#include "common/task.h"

namespace repro {

template <class Team>
class Kernel<Team, UpdateArgs> {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;
  static constexpr float kEpsilon = 1e-8f;

 public:
  static REPRO_SHARED_FN bool has_phase(const UpdateArgs&, int phase) { return phase == 1; }

  REPRO_SHARED_FN Kernel(const UpdateArgs& args, Task task, Memory&) : a(args), task(task) {}

  REPRO_TEAM_FN void run(Team& team, int) const {
    const int64_t member =
        task.run * a.members +
        (a.member ? checked(team, a.member[task.run], a.members, kBadMember) : 0);
    const int64_t first = task.first + (member - task.run) * a.work.batch;
    const int64_t step = a.step[a.member ? member : 0];
    const float kept = step > 0;  // a member that starts afresh forgets its moments
    float *weights = a.weights + first, *square = a.square + first;
    const float rate = a.rate[task.run];
    const Vec clip = Math::splat(a.clip[task.run]);
    const auto clipped = [=, gradient = a.gradient + task.first](auto lanes) {
      return Math::at_most(Math::at_least(lanes.load(gradient), -clip), clip);
    };
    if (!a.mean) {
      return team.for_each(1, task.count, [=](int, auto lanes) {
        const Vec g = clipped(lanes), s = 0.99f * kept * lanes.load(square) + 0.01f * g * g;
        lanes.store(square, s);
        lanes.add(weights, -rate * g / (Math::sqrt(s) + kEpsilon));
      });
    }
    float* peak = offset_or_null(a.peak, first);
    const double taken = step + 1;
    const float stride = rate / (1 - pow(0.9, taken)), unbias = 1 / (1 - pow(0.999, taken));
    team.for_each(1, task.count, [=, mean = a.mean + first](int, auto lanes) {
      const Vec g = clipped(lanes), m = 0.9f * kept * lanes.load(mean) + 0.1f * g;
      const Vec s = 0.999f * kept * lanes.load(square) + 0.001f * g * g;
      lanes.store(mean, m), lanes.store(square, s);
      const Vec top = peak ? Math::at_least(s, kept * lanes.load(peak)) : s;
      if (peak) lanes.store(peak, top);
      lanes.add(weights, -stride * m / (Math::sqrt(top * unbias) + kEpsilon));
    });
  }

 private:
  const UpdateArgs& a;
  const Task task;
};

}  // namespace repro

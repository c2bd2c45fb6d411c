// An affine map alone. Its reference is repro/ops/linear.py.
#pragma once

#include "common/layers/affine.h"

namespace repro {

template <class Team>
class Kernel<Team, LinearArgs> {
 public:
  static REPRO_SHARED_FN bool has_phase(const LinearArgs& a, int phase) {
    return phase < (a.work.backward ? 3 : 2);
  }

  REPRO_SHARED_FN Kernel(const LinearArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        affine_(a.shape, a.weights.values + task.run * a.weights.size, a.work.backward, memory),
        gradient_(a.weights, a.work, task, memory) {}

  REPRO_TEAM_FN void run(Team& team, int phase) const {
    if (phase == 0) return affine_.prepare(team);
    if (phase == 2) return gradient_.add_up(team);
    const int I = a.shape.inputs, O = a.shape.outputs;
    const ConstMatrix x{a.x + task.first * I, I};
    if (!a.work.backward) {
      return affine_.forward(team, task.count, x, Matrix{a.y + task.first * O, O});
    }
    const ConstMatrix d_y{a.d_y + task.first * O, O};
    affine_.add_gradient(team, task.count, x, d_y, gradient_.start(team, task.part));
    if (!a.d_x) return;
    affine_.multiply(team, task.count, d_y, repeated(nullptr), Matrix{a.d_x + task.first * I, I});
  }

 private:
  const LinearArgs& a;
  const Task task;
  const Affine<Team> affine_;
  const PartSums gradient_;
};

}  // namespace repro

// A sender's Gumbel-softmax samples, each of which is fed to its next step.
#pragma once

#include "common/layers/policy.h"
#include "common/layers/recurrence.h"

namespace repro {

template <class Team>
class Relaxation {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;

 public:
  REPRO_SHARED_FN Relaxation(const SendArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        T(a.recurrence.max_len),
        V(a.recurrence.alphabet),
        B(a.recurrence.mixed * a.work.part_size),
        log_sample_(memory.tape.aligned_matrix(int64_t{B} * T, V)),
        scratch_(memory.local.aligned_matrix(B, V)),
        entropy_(memory.local.array<float>(B)),
        totals_(memory.local.array<float>(B)) {}

  // The first step is fed the start symbol.
  REPRO_TEAM_FN void start(Team& team, const Recurrence<Team>& r) const {
    const Matrix fed = r.mixture.from(r.first(0));
    clear(team, fed.data, task.count * fed.stride);
    team.for_each(task.count, [=, V = V](int b) { fed(b)[V] = 1; });
  }

  REPRO_TEAM_FN void forward(Team& team, const Recurrence<Team>& r, const Policy<Team>& policy,
                             int t) const {
    const Matrix log_p = policy.log_p.from(r.first(t)), log_sample = log_sample_.from(t * B);
    const Matrix scratch = scratch_, out{a.mixtures + at(t), int64_t{T} * V};
    const ConstMatrix uniforms{a.uniforms + at(t), out.stride};
    const float sharpness = 1 / a.temperature[task.run];
    const int V = this->V;
    team.for_each(
        task.count, V,
        [=](int i, auto lanes) {
          const Vec uniform = Math::at_least(lanes.load(uniforms(i)), Math::splat(kLeastUniform));
          return (lanes.load(log_p(i)) - Math::log(-Math::log(uniform))) * sharpness;
        },
        [=](int i, auto lanes, Vec noisy) { lanes.store(scratch(i), noisy); });
    log_softmax(team, task.count, V, scratch.read(), log_sample, scratch, entropy_, totals_);
    team.for_each(task.count, V, [=, hard = a.hard](int i, auto lanes) {
      lanes.store(out(i), hard ? Vec{} : Math::exp(lanes.load(log_sample(i))));
    });
    team.for_each(a.hard * task.count, [=](int i) { out(i)[argmax<Team>(scratch(i), V)] = 1; });
    if (t + 1 == T) return;
    const Matrix fed = r.mixture.from(r.first(t + 1));
    copy(team, task.count, V, out, fed);
    team.for_each(task.count, [=](int b) { fed(b)[V] = 0; });
  }

  // Sets the gradient of step t's log-probabilities.
  REPRO_TEAM_FN void backward(Team& team, const Recurrence<Team>& r, const Policy<Team>& policy,
                              int t) const {
    const Matrix log_sample = log_sample_.from(t * B), d = policy.d_log_p;
    const Matrix d_fed = r.d_mixture.from(r.first(t + 1));
    const ConstMatrix d_out{a.d_mixtures + at(t), int64_t{T} * V};
    const float sharpness = 1 / a.temperature[task.run];
    team.for_each(task.count, V, [=, is_fed = t + 1 < T](int i, auto lanes) {
      const Vec d_sample = lanes.load(d_out(i)) + (is_fed ? lanes.load(d_fed(i)) : Vec{});
      lanes.store(d(i), d_sample * Math::exp(lanes.load(log_sample(i))) * sharpness);
    });
    log_softmax_backward(team, task.count, V, log_sample.read(), nullptr, nullptr, d, totals_);
  }

 private:
  static constexpr float kLeastUniform = 0x1p-24f;  // at 0 the noise would be infinite

  REPRO_TEAM_FN int64_t at(int t) const { return (task.first * T + t) * V; }

  const SendArgs& a;
  const Task task;
  const int T, V, B;
  const Matrix log_sample_, scratch_;
  float *const entropy_, *const totals_;
};

}  // namespace repro

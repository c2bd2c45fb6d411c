// The patch encoder. Pixels come in patch order, so each layer is one matrix product.
// Its reference is repro/ops/encode.py.
#pragma once

#include "common/layers/affine.h"

namespace repro {

template <class Team>
class Kernel<Team, EncodeArgs> {
  using Vec = typename Team::Vec;
  using Math = typename Team::Math;
  static constexpr float kLeak = 0.2f, kEpsilon = 1e-5f, kMomentum = 0.1f;
  // It is applied after the product, so that bytes need no rounding.
  static constexpr float kPerLevel = 1.0f / 255;
  static constexpr int kGroupPatches = 256;  // so many stay in cache between layers

 public:
  // Batch norm needs the whole batch, so training takes each part twice.
  static REPRO_SHARED_FN bool has_phase(const EncodeArgs& a, int phase) {
    return phase < (a.work.backward ? 5 : a.training ? 4 : 2);
  }

  REPRO_SHARED_FN Kernel(const EncodeArgs& args, Task task, Memory& memory)
      : a(args),
        task(task),
        P(1 << a.patch_bits),
        G(P / kPatchesPerBlock),
        C1(a.patch.outputs),
        C2(a.block.outputs),
        B(a.work.part_size),
        group_(greater(1, kGroupPatches / P)),
        weights_(a.weights.values + task.run * a.weights.size),
        patch_(a.patch, weights_, a.work.backward, memory),
        block_(a.block, weights_, a.work.backward, memory),
        out_(a.out, weights_, a.work.backward, memory),
        patches_(memory.tape.matrix(int64_t{B} * P, C1)),
        normalised_(memory.tape.matrix(int64_t{B} * G, C2)),
        inverse_std_(memory.tape.array<float>(C2)),
        blocks_(memory.local.matrix(int64_t{B} * G, C2)),
        d_sums_(memory.local.matrix(a.work.backward * a.squashed * B, a.out.outputs)),
        d_patches_(memory.local.matrix(a.work.backward * group_ * P, C1)),
        d_blocks_(memory.shared.matrix(int64_t{a.work.backward} * a.work.batch * G, C2)),
        by_part_(memory.shared.matrix(2 * a.work.parts(), C2)),
        whole_(memory.shared.matrix(2, C2)),
        pictures_(memory.local.array<const uint8_t*>(B + group_)),
        gradient_(a.weights, a.work, task, memory) {}

  REPRO_TEAM_FN void run(Team& team, int phase) const {
    if (phase == 0) {
      if (!a.work.backward) patch_.prepare(team);
      block_.prepare(team), out_.prepare(team);
    } else if (a.work.backward) {
      if (phase == 1) project_backward(team);
      if (phase == 2) pool_gradients(team);
      if (phase == 3) normalise_backward(team), convolve_backward(team);
      if (phase == 4) gradient_.add_up(team);
    } else if (a.training) {
      if (phase == 1) convolve(team), take_moments(team);
      if (phase == 2) pool_moments(team);
      if (phase == 3) normalise(team, whole_), project(team);
    } else {
      convolve(team), normalise(team, moments()), project(team);
    }
  }

 private:
  static REPRO_SHARED_FN Vec leaky(Vec x) { return Math::at_least(x, x * kLeak); }
  static REPRO_SHARED_FN Vec leaky_backward(Vec out, Vec d) { return out > 0.0f ? d : d * kLeak; }

  REPRO_SHARED_FN Matrix moments() const { return {a.moments + task.run * 2 * C2, C2}; }
  REPRO_SHARED_FN Matrix own_d_blocks() const { return d_blocks_.from(int64_t{task.part} * B * G); }

  REPRO_TEAM_FN void find_pictures(Team& team) const {
    team.for_each(B + group_, [&](int i) {
      const int64_t index = a.pictures[task.first + lesser(i, task.count - 1)];
      pictures_[i] =
          a.pixels + checked(team, index, a.picture_count, kBadPicture) * P * kPatchBytes;
    });
    team.for_each(group_ * P, [first = pixels_from(0)](int i) { Team::prefetch(first(i)); });
  }

  // Patches as rows. Each group's are asked for from memory during the last group's turn.
  REPRO_TEAM_FN auto pixels_from(int picture) const {
    return [pictures = pictures_ + picture, bits = a.patch_bits](int i) {
      return pictures[i >> bits] + (i & ((1 << bits) - 1)) * kPatchBytes;
    };
  }

  REPRO_TEAM_FN void convolve(Team& team) const {
    find_pictures(team);
    for (int start = 0; start < task.count; start += group_) {
      const int count = lesser(group_, task.count - start);
      const Matrix patches = patches_.from(int64_t{start} * P);
      patch_.multiply(team, count * P, pixels_from(start), repeated(nullptr), patches);
      team.down_columns(
          count * P, C1,
          [=, bias = patch_.bias(), next = pixels_from(start + group_)](int i, auto lanes) {
            Team::prefetch(next(i));
            lanes.store(patches(i), leaky(lanes.load(patches(i)) * kPerLevel + lanes.load(bias)));
          });
      block_.forward(team, count * G, Matrix{patches.data, a.block.inputs},
                     normalised_.from(int64_t{start} * G));
    }
  }

  // A part's mean, and its sum of squares about that.
  REPRO_TEAM_FN void take_moments(Team& team) const {
    const Matrix x = normalised_, own = by_part_.from(2 * task.part);
    const int rows = task.count * G;
    team.sum(
        rows, C2, [=](int i, auto lanes) { return lanes.load(x(i)); },
        [=](auto lanes, Vec total) { lanes.store(own(0), total / float(rows)); });
    team.sum(
        rows, C2,
        [=](int i, auto lanes) {
          const Vec centred = lanes.load(x(i)) - lanes.load(own(0));
          return centred * centred;
        },
        [=](auto lanes, Vec total) { lanes.store(own(1), total); });
  }

  REPRO_TEAM_FN void pool_moments(Team& team) const {
    const float rows = float(a.work.batch) * G;
    team.for_each(1, C2, [&](int, auto lanes) {
      Vec mean{}, squares{};
      for (int part = 0; part < a.work.parts(); ++part) {
        mean += lanes.load(by_part_(2 * part)) * (Task(a.work, 0, part).count * G / rows);
      }
      for (int part = 0; part < a.work.parts(); ++part) {
        const Vec apart = lanes.load(by_part_(2 * part)) - mean;
        squares += lanes.load(by_part_(2 * part + 1));
        squares += apart * apart * float(Task(a.work, 0, part).count * G);
      }
      lanes.store(whole_(0), mean), lanes.store(whole_(1), squares / rows);
      const Vec unbiased = squares / (rows > 1 ? rows - 1 : 1.0f);
      lanes.add(moments()(0), kMomentum * (mean - lanes.load(moments()(0))));
      lanes.add(moments()(1), kMomentum * (unbiased - lanes.load(moments()(1))));
    });
  }

  REPRO_TEAM_FN void normalise(Team& team, Matrix by) const {
    float* inverse_std = inverse_std_;
    team.for_each(1, C2, [=](int, auto lanes) {
      lanes.store(inverse_std, 1.0f / Math::sqrt(lanes.load(by(1)) + kEpsilon));
    });
    team.down_columns(task.count * G, C2, [=, x = normalised_](int i, auto lanes) {
      lanes.store(x(i), (lanes.load(x(i)) - lanes.load(by(0))) * lanes.load(inverse_std));
    });
  }

  // The last layer's input, with a row for each picture.
  REPRO_TEAM_FN Matrix activate(Team& team) const {
    const float *scale = weights_ + a.scale, *shift = weights_ + a.shift;
    team.down_columns(task.count * G, C2, [=, x = normalised_, y = blocks_](int i, auto lanes) {
      lanes.store(y(i), leaky(lanes.load(x(i)) * lanes.load(scale) + lanes.load(shift)));
    });
    return {blocks_.data, a.out.inputs};
  }

  REPRO_TEAM_FN void project(Team& team) const {
    const int H = a.out.outputs;
    const Matrix codes{a.codes + task.first * H, H};
    out_.forward(team, task.count, activate(team), codes);
    if (!a.squashed) return;
    team.for_each(1, task.count * H, [=](int, auto lanes) {
      lanes.store(codes.data, Math::tanh(lanes.load(codes.data)));
    });
  }

  REPRO_TEAM_FN ConstMatrix squash_backward(Team& team) const {
    const int H = a.out.outputs;
    const float* d_codes = a.d_codes + task.first * H;
    if (!a.squashed) return {d_codes, H};
    const float* codes = a.given_codes + task.first * H;
    team.for_each(task.count, H, [=, d = d_sums_](int i, auto lanes) {
      const Vec y = lanes.load(codes + i * H);
      lanes.store(d(i), lanes.load(d_codes + i * H) * (1.0f - y * y));
    });
    return {d_sums_.data, d_sums_.stride};
  }

  REPRO_TEAM_FN void project_backward(Team& team) const {
    float* gradient = gradient_.start(team, task.part);
    const ConstMatrix d_codes = squash_backward(team);
    const Matrix d = own_d_blocks(), x = normalised_, y = blocks_;
    out_.add_gradient(team, task.count, activate(team), d_codes, gradient);
    out_.multiply(team, task.count, d_codes, repeated(nullptr), Matrix{d.data, a.out.inputs});
    team.sum(
        task.count * G, C2,
        [=](int i, auto lanes) {
          const Vec through = leaky_backward(lanes.load(y(i)), lanes.load(d(i)));
          lanes.store(d(i), through);
          return through;
        },
        [&](auto lanes, Vec total) { lanes.store(gradient + a.shift, total); });
    team.sum(
        task.count * G, C2, [=](int i, auto lanes) { return lanes.load(d(i)) * lanes.load(x(i)); },
        [&](auto lanes, Vec total) { lanes.store(gradient + a.scale, total); });
  }

  // The batch's means of the shift's and the scale's gradients.
  REPRO_TEAM_FN void pool_gradients(Team& team) const {
    for (int row = 0; row < 2; ++row) {
      const int64_t at = row ? a.scale : a.shift;
      team.sum(
          a.work.parts(), C2,
          [&](int part, auto lanes) { return lanes.load(gradient_.of(part) + at); },
          [&](auto lanes, Vec total) {
            lanes.store(whole_(row), total / (float(a.work.batch) * G));
          });
    }
  }

  REPRO_TEAM_FN void normalise_backward(Team& team) const {
    const float *scale = weights_ + a.scale, *inverse_std = inverse_std_;
    const Matrix d = own_d_blocks(), x = normalised_, mean = whole_;
    team.down_columns(task.count * G, C2, [=](int i, auto lanes) {
      const Vec centred =
          lanes.load(d(i)) - lanes.load(mean(0)) - lanes.load(mean(1)) * lanes.load(x(i));
      lanes.store(d(i), lanes.load(scale) * lanes.load(inverse_std) * centred);
    });
  }

  REPRO_TEAM_FN void convolve_backward(Team& team) const {
    float* gradient = gradient_.of(task.part);
    find_pictures(team);
    for (int start = 0; start < task.count; start += group_) {
      const int count = lesser(group_, task.count - start);
      const auto next = pixels_from(start + group_);
      const Matrix patches = patches_.from(int64_t{start} * P), d_patches = d_patches_;
      const Matrix d = own_d_blocks().from(int64_t{start} * G);
      block_.add_gradient(team, count * G, Matrix{patches.data, a.block.inputs}, d, gradient);
      block_.multiply(team, count * G, d, repeated(nullptr),
                      Matrix{d_patches.data, a.block.inputs});
      team.sum(
          count * P, C1,
          [=](int i, auto lanes) {
            Team::prefetch(next(i));
            const Vec through = leaky_backward(lanes.load(patches(i)), lanes.load(d_patches(i)));
            lanes.store(d_patches(i), through);
            return through;
          },
          [&](auto lanes, Vec total) { lanes.add(gradient + a.patch.bias, total); });
      patch_.add_weight_gradient(team, count * P, pixels_from(start), d_patches, gradient);
    }
    team.for_each(1, kPatchBytes * C1, [d = gradient + a.patch.weight](int, auto lanes) {
      lanes.store(d, lanes.load(d) * kPerLevel);
    });
  }

  const EncodeArgs& a;
  const Task task;
  const int P, G, C1, C2;  // patches and blocks in a picture, and their channels
  const int B, group_;
  const float* const weights_;
  const Affine<Team> patch_, block_, out_;
  const Matrix patches_, normalised_;
  float* const inverse_std_;
  const Matrix blocks_, d_sums_, d_patches_, d_blocks_, by_part_, whole_;
  const uint8_t** const pictures_;
  const PartSums gradient_;
};

}  // namespace repro

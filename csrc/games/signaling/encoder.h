// The compact encoder. Pixels come in patch order, so each layer is one matrix product.
// Its reference is repro/games/signaling/encoders.py.
#pragma once

#include <cmath>

#include "cpu/layers.h"
#include "games/signaling/args.h"

namespace repro::cpu::REPRO_ISA {

constexpr float kLeakySlope = 0.2f, kNormEpsilon = 1e-5f, kNormMomentum = 0.1f;

// So many pictures' pixels fit the first-level cache as floats.
constexpr int kPictureGroup = 6;
constexpr int kEncodeGroup = 192;

REPRO_INLINE Vec leaky(Vec x) { return at_least(x, x * kLeakySlope); }
REPRO_INLINE Vec leaky_backward(Vec output, Vec d) { return output > 0 ? d : d * kLeakySlope; }

class Encoder {
 public:
  Encoder(Scratch& scratch, const EncoderShape& shape, WeightReader& weights, int capacity)
      : G(shape.blocks),
        P(kPatchesPerBlock * G),
        C1(shape.patch_channels),
        C2(shape.block_channels),
        H(shape.hidden),
        patch_weight_(weights.next(kPatchBytes * C1)),
        patch_bias_(weights.next(C1)),
        block_weight_(weights.next(kPatchesPerBlock * C1 * C2)),
        scale_(weights.next(C2)),
        shift_(weights.next(C2)),
        out_weight_(weights.next(G * C2 * H)),
        patches_(scratch.matrix(int64_t{capacity} * P, C1)),
        normalised_(scratch.matrix(int64_t{capacity} * G, C2)),
        blocks_(scratch.matrix(int64_t{capacity} * G, C2)),
        inverse_std_(scratch.array<float>(C2)) {}

  // Normalises by the batch, and moves the running `moments` [2, C2] toward it.
  void train(const uint8_t* pixels, const int64_t* pictures, int count, float* moments,
             Matrix out) {
    convolve(pixels, pictures, count);
    Scratch scratch;
    const Matrix batch_moments = scratch.matrix(2, C2);
    const int rows = count * G;
    const float unbiased = static_cast<float>(rows) / std::max(rows - 1, 1);
    for (int j = 0; j < C2; j += kLanes) {
      Vec sum{}, squares{};
      for (int i = 0; i < rows; ++i) sum += load(normalised_[i] + j);
      const Vec mean = sum / static_cast<float>(rows);
      for (int i = 0; i < rows; ++i) {
        const Vec centred = load(normalised_[i] + j) - mean;
        squares += centred * centred;
      }
      const Vec variance = squares / static_cast<float>(rows);
      store(batch_moments[0] + j, mean);
      store(batch_moments[1] + j, variance);
      add_to(moments + j, kNormMomentum * (mean - load(moments + j)));
      add_to(moments + C2 + j, kNormMomentum * (variance * unbiased - load(moments + C2 + j)));
    }
    normalise_and_project(count, batch_moments.data, out);
  }

  void evaluate(const uint8_t* pixels, const int64_t* pictures, int count, const float* moments,
                Matrix out) {
    convolve(pixels, pictures, count);
    normalise_and_project(count, moments, out);
  }

  // Follows `train`, on the same pictures.
  void backward(const uint8_t* pixels, const int64_t* pictures, int count, ConstMatrix d_out) {
    Scratch scratch;
    const Matrix d_blocks = scratch.matrix(int64_t{count} * G, C2);
    const Matrix flat{blocks_.data, G * C2}, d_flat{d_blocks.data, G * C2};
    const Matrix d_out_weight = scratch.zeros(G * C2, H);
    multiply(G * C2, H, count, transposed(flat), d_out, from_zero(), added_to(d_out_weight));
    copy_out(d_out_weight, G * C2, H, out_weight_.gradient);
    multiply(count, G * C2, H, plain(d_out), scratch.transpose(out_weight_.value, G * C2, H),
             from_zero(), [=](int i, int j, Vec d) {
               store(d_flat[i] + j, leaky_backward(load(flat[i] + j), d));
             });
    norm_backward(d_blocks, count * G);
    convolve_backward(pixels, pictures, count, d_blocks);
  }

 private:
  // Reads a group of pictures as floats, and asks for the next group from memory.
  void read_pixels(const uint8_t* pixels, const int64_t* pictures, int count, int remaining,
                   float* out) const {
    const int64_t bytes = P * kPatchBytes;
    for (int i = 0; i < count; ++i, out += bytes) {
      const uint8_t* picture = pixels + pictures[i] * bytes;
      for (int64_t j = 0; j < bytes; j += kLanes) store(out + j, load(picture + j) * (1.0f / 255));
      for (int64_t j = 0; count + i < remaining && j < bytes; j += 4 * kLineFloats) {
        __builtin_prefetch(pixels + pictures[count + i] * bytes + j);
      }
    }
  }

  void convolve(const uint8_t* pixels, const int64_t* pictures, int count) {
    Scratch scratch;
    float* x = scratch.array<float>(kPictureGroup * P * kPatchBytes);
    const int block_inputs = kPatchesPerBlock * C1;
    const Matrix w1 = scratch.copy(patch_weight_.value, kPatchBytes, C1);
    const Matrix w2 = scratch.copy(block_weight_.value, block_inputs, C2);
    for (int64_t start = 0; start < count; start += kPictureGroup) {
      const int group = std::min<int>(kPictureGroup, count - start);
      const Matrix patches = patches_.from(start * P);
      read_pixels(pixels, pictures + start, group, count - start, x);
      multiply(
          group * P, C1, kPatchBytes, [=](int64_t i, int64_t k) { return x[i * kPatchBytes + k]; },
          w1, from_bias(patch_bias_.value),
          [=](int i, int j, Vec v) { store(patches[i] + j, leaky(v)); });
      multiply(group * G, C2, block_inputs, plain({patches.data, block_inputs}), w2, from_zero(),
               into(normalised_.from(start * G)));
    }
  }

  void normalise_and_project(int count, const float* moments, Matrix out) {
    for (int j = 0; j < C2; ++j) inverse_std_[j] = 1 / std::sqrt(moments[C2 + j] + kNormEpsilon);
    for (int j = 0; j < C2; j += kLanes) {
      const Vec mean = load(moments + j), inverse_std = load(inverse_std_ + j);
      const Vec scale = load(scale_.value + j), shift = load(shift_.value + j);
      for (int i = 0; i < count * G; ++i) {
        const Vec normalised = (load(normalised_[i] + j) - mean) * inverse_std;
        store(normalised_[i] + j, normalised);
        store(blocks_[i] + j, leaky(normalised * scale + shift));
      }
    }
    Scratch scratch;
    multiply(count, H, G * C2, plain({blocks_.data, G * C2}),
             scratch.copy(out_weight_.value, G * C2, H), from_zero(), into(out));
  }

  void norm_backward(Matrix d, int rows) {
    for (int j = 0; j < C2; j += kLanes) {
      Vec d_shift{}, d_scale{};
      for (int i = 0; i < rows; ++i) {
        d_shift += load(d[i] + j);
        d_scale += load(d[i] + j) * load(normalised_[i] + j);
      }
      store(shift_.gradient + j, d_shift);
      store(scale_.gradient + j, d_scale);
      const Vec gain = load(scale_.value + j) * load(inverse_std_ + j);
      const Vec mean = d_shift / static_cast<float>(rows);
      const Vec slope = d_scale / static_cast<float>(rows);
      for (int i = 0; i < rows; ++i) {
        store(d[i] + j, gain * (load(d[i] + j) - mean - slope * load(normalised_[i] + j)));
      }
    }
  }

  void convolve_backward(const uint8_t* pixels, const int64_t* pictures, int count,
                         ConstMatrix d_blocks) {
    Scratch scratch;
    const int block_inputs = kPatchesPerBlock * C1;
    float* x = scratch.array<float>(kPictureGroup * P * kPatchBytes);
    const Matrix w2_transposed = scratch.transpose(block_weight_.value, block_inputs, C2);
    const Matrix d_w1 = scratch.zeros(kPatchBytes, C1), d_b1 = scratch.zeros(1, C1);
    const Matrix d_w2 = scratch.zeros(block_inputs, C2);
    const Matrix d_patches = scratch.matrix(kPictureGroup * P, C1);
    const Matrix d_inputs{d_patches.data, block_inputs};

    for (int64_t start = 0; start < count; start += kPictureGroup) {
      const int group = std::min<int>(kPictureGroup, count - start);
      const ConstMatrix inputs{patches_[start * P], block_inputs}, d = d_blocks.from(start * G);
      multiply(block_inputs, C2, group * G, transposed(inputs), d, from_zero(), added_to(d_w2));
      multiply(group * G, block_inputs, C2, plain(d), w2_transposed, from_zero(),
               [=](int i, int j, Vec v) {
                 store(d_inputs[i] + j, leaky_backward(load(inputs[i] + j), v));
               });
      read_pixels(pixels, pictures + start, group, count - start, x);
      multiply(
          kPatchBytes, C1, group * P, [=](int64_t i, int64_t k) { return x[k * kPatchBytes + i]; },
          d_patches, from_zero(), added_to(d_w1));
      add_rows(d_patches, group * P, C1, d_b1.data);
    }
    copy_out(d_w1, kPatchBytes, C1, patch_weight_.gradient);
    copy_out(d_b1, 1, C1, patch_bias_.gradient);
    copy_out(d_w2, block_inputs, C2, block_weight_.gradient);
  }

  const int G, P, C1, C2, H;  // blocks and patches in a picture; their channels; outputs
  const Weight patch_weight_, patch_bias_, block_weight_, scale_, shift_, out_weight_;
  Matrix patches_;              // [pictures P, C1] activated
  Matrix normalised_, blocks_;  // [pictures G, C2] before and after scale, shift and activation
  float* inverse_std_;
};

inline void encode(const EncodeArgs& a, int64_t run) {
  [[maybe_unused]] FlushDenormals flush;
  Scratch scratch;
  const int H = a.shape.hidden;
  WeightReader weights(a.weights + run * a.shape.weight_count(), nullptr);
  Encoder encoder(scratch, a.shape, weights, kEncodeGroup);
  const Matrix out = scratch.matrix(kEncodeGroup, H);
  for (int64_t start = 0; start < a.count; start += kEncodeGroup) {
    const int64_t first = run * a.count + start;
    const int count = std::min<int64_t>(kEncodeGroup, a.count - start);
    encoder.evaluate(a.pixels, a.pictures + first, count,
                     a.moments + run * 2 * a.shape.block_channels, out);
    copy_out(out, count, H, a.out + first * H);
  }
}

}  // namespace repro::cpu::REPRO_ISA

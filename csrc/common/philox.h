// Philox4x32-10 (Salmon et al., 2011). Its reference is repro/ops/uniform.py.
#pragma once

#include "common/portability.h"

namespace repro {

constexpr int kPhiloxWords = 4;  // in a block

// The uniform numbers in [0, 1) of one run, step and purpose, addressed by position.
class UniformStream {
 public:
  REPRO_SHARED_FN UniformStream(const int64_t* key, int64_t step, int64_t purpose)
      : key0_(static_cast<uint32_t>(key[0])),
        key1_(static_cast<uint32_t>(key[1])),
        step_(static_cast<uint64_t>(step)),
        purpose_(static_cast<uint32_t>(purpose)) {}

  REPRO_SHARED_FN float at(int64_t position) {
    if (position / kPhiloxWords != block_) {
      block_ = position / kPhiloxWords;
      generate(static_cast<uint32_t>(block_), values_);
    }
    return values_[position % kPhiloxWords];
  }

  REPRO_SHARED_FN void generate(uint32_t block, float* out) const {
    uint32_t x0 = block, x1 = static_cast<uint32_t>(step_);
    uint32_t x2 = static_cast<uint32_t>(step_ >> 32), x3 = purpose_;
    uint32_t k0 = key0_, k1 = key1_;
    for (int round = 0; round < kRounds; ++round, k0 += kWeyl0, k1 += kWeyl1) {
      const uint64_t product0 = kMultiplier0 * x0, product1 = kMultiplier1 * x2;
      x0 = static_cast<uint32_t>(product1 >> 32) ^ x1 ^ k0;
      x1 = static_cast<uint32_t>(product1);
      x2 = static_cast<uint32_t>(product0 >> 32) ^ x3 ^ k1;
      x3 = static_cast<uint32_t>(product0);
    }
    out[0] = unit(x0), out[1] = unit(x1), out[2] = unit(x2), out[3] = unit(x3);
  }

 private:
  static constexpr int kRounds = 10;
  static constexpr uint64_t kMultiplier0 = 0xD2511F53, kMultiplier1 = 0xCD9E8D57;
  static constexpr uint32_t kWeyl0 = 0x9E3779B9, kWeyl1 = 0xBB67AE85;

  static REPRO_SHARED_FN float unit(uint32_t word) {
    return static_cast<float>(static_cast<int32_t>(word >> 8)) * 0x1p-24f;
  }

  uint32_t key0_, key1_;
  uint64_t step_;
  uint32_t purpose_;
  int64_t block_ = -1;
  float values_[kPhiloxWords] = {};
};

}  // namespace repro

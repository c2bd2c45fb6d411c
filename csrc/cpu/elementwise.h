// Arithmetic on small tensors, for a replayed step. Each operation has one right answer in IEEE
// 754, so it gives torch's bits, without the half microsecond that entering torch takes.
#pragma once

#include <cstdint>

namespace repro::cpu {

struct Elementwise {
  static constexpr int kAxes = 3, kMostInputs = 3;
  enum class Operation { kCopy, kAdd, kSub, kMul, kDiv, kEq, kLt, kLe, kWhere, kClamp };
  enum class Type { kFloat, kDouble, kLong, kBool };

  struct Array {
    char* data;
    Type type;
    int64_t strides[kAxes];  // in bytes
  };

  Operation operation;
  Type type;  // inputs are converted to it, and the result from it
  int64_t sizes[kAxes];
  int input_count;
  Array out, inputs[kMostInputs];

  void run() const;
};

}  // namespace repro::cpu

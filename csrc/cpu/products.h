// Matrix products for small sizes. Here alone does a precision differ from another.
#pragma once

#include "common/task.h"

namespace repro::cpu {

// The rows that one call takes.
constexpr int kBlockRows = 128;
// In 32-bit words, each of which holds a float, or two bfloat16s.
constexpr int64_t kPackingWords = 1 << 17;

// Memory that will be needed next. Products fetch it as they go, since they leave the bus idle.
struct Upcoming {
  const char *next = nullptr, *end = nullptr;
};

struct Aids {
  float* packing;  // kPackingWords
  Upcoming upcoming;
};

// T is a float or a byte. Rows come as pointers, so a gather costs nothing.
template <class T>
struct RowProducts {
  // out[i] = start[i] + left[i] right. A start may be null, or its own out, which may repeat.
  void (*multiply)(int rows, const T* const* left, const Operand& right, const float* const* start,
                   float* const* out, Aids&);
  // out [m, n] += left' right.
  void (*accumulate)(int depth, const T* const* left, int m, const float* const* right, int n,
                     float* out, Aids&);
};

struct Products {
  void (*prepare)(const Operand&, const float* values, bool transposed);
  RowProducts<float> floats;
  RowProducts<uint8_t> bytes;
  double (*peak_flops)();  // one core's, from which `repro bench` gives each floor
};

}  // namespace repro::cpu

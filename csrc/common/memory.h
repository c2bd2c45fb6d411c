// Matrices as views, and the memory that a kernel carves them from.
#pragma once

#include "common/portability.h"

namespace repro {

// Wherever a layer takes rows, any function from an index to a pointer serves, such as a gather.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  REPRO_SHARED_FN T* operator()(int64_t row) const { return data + row * stride; }
  REPRO_SHARED_FN Rows from(int64_t row) const { return {data + row * stride, stride}; }
  REPRO_SHARED_FN Rows<const T> read() const { return {data, stride}; }
  REPRO_SHARED_FN Rows from_column(int64_t column) const { return {data + column, stride}; }
};
using Matrix = Rows<float>;
using ConstMatrix = Rows<const float>;

// The same row, or with null no row, at every index.
REPRO_SHARED_FN ConstMatrix repeated(const float* row) { return {row, 0}; }

// Hands out consecutive cache lines. Without memory it only counts them.
struct Arena {
  uint8_t* memory = nullptr;
  int64_t bytes = 0;

  template <class T>
  REPRO_SHARED_FN T* array(int64_t count) {
    T* start = reinterpret_cast<T*>(offset_or_null(memory, bytes));
    bytes += round_up(count * sizeof(T), kLineBytes);
    return start;
  }

  REPRO_SHARED_FN Matrix matrix(int64_t rows, int64_t columns) {
    return {array<float>(rows * columns), columns};
  }

  // Each row starts a cache line.
  REPRO_SHARED_FN Matrix aligned_matrix(int64_t rows, int64_t columns) {
    return matrix(rows, round_up(columns, kLineFloats));
  }
};

// A kernel's constructor takes what it needs, whatever its run and part, in the same order.
struct Memory {
  Arena shared;  // one run's, through all phases of a call
  Arena local;   // one part's, through one phase
  Arena tape;    // one part's, from the forward call to the backward one
};

}  // namespace repro

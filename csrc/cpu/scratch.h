// Temporary padded matrices, and copies between them and dense arrays.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "common/tape.h"
#include "cpu/simd.h"

namespace repro::cpu::REPRO_ISA {

using Matrix = Rows<float>;
using ConstMatrix = Rows<const float>;

// Squares of 4 x 4 go through registers, and the ragged edges one by one.
inline void transpose_into(ConstMatrix from, int64_t rows, int64_t columns, Matrix to) {
  using Four = float __attribute__((vector_size(16), aligned(4)));
  const int64_t whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
  for (int64_t j = 0; j < whole_columns; j += 4) {
    for (int64_t i = 0; i < whole_rows; i += 4) {
      const auto in = [&](int row) { return *reinterpret_cast<const Four*>(from[i + row] + j); };
      const auto out = [&](int row, Four v) { *reinterpret_cast<Four*>(to[j + row] + i) = v; };
      const Four a = in(0), b = in(1), c = in(2), d = in(3);
      const Four ab_low{a[0], b[0], a[1], b[1]}, ab_high{a[2], b[2], a[3], b[3]};
      const Four cd_low{c[0], d[0], c[1], d[1]}, cd_high{c[2], d[2], c[3], d[3]};
      out(0, Four{ab_low[0], ab_low[1], cd_low[0], cd_low[1]});
      out(1, Four{ab_low[2], ab_low[3], cd_low[2], cd_low[3]});
      out(2, Four{ab_high[0], ab_high[1], cd_high[0], cd_high[1]});
      out(3, Four{ab_high[2], ab_high[3], cd_high[2], cd_high[3]});
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; ++j) to[j][i] = from[i][j];
  }
}

// Takes memory from its thread's stack of blocks, and gives it back when it goes out of scope.
// Every step thus reuses the same, cached, addresses. Only the newest Scratch may allocate.
class Scratch {
 public:
  Scratch() : block_(stack_.block), used_(stack_.used) {}
  ~Scratch() { stack_.block = block_, stack_.used = used_; }
  Scratch(const Scratch&) = delete;

  template <class T>
  T* array(int64_t count) {
    // The spare line lets a vector that starts inside the array run past its end.
    return reinterpret_cast<T*>(take((count * sizeof(T) + sizeof(Line) - 1) / sizeof(Line) + 1));
  }

  Matrix matrix(int64_t rows, int64_t columns) {
    return {array<float>(rows * padded(columns)), padded(columns)};
  }

  Matrix zeros(int64_t rows, int64_t columns) {
    const Matrix m = matrix(rows, columns);
    std::fill_n(m.data, rows * m.stride, 0.0f);
    return m;
  }

  Matrix copy(const float* dense, int64_t rows, int64_t columns) {
    const Matrix m = zeros(rows, columns);
    for (int64_t i = 0; i < rows; ++i) std::copy_n(dense + i * columns, columns, m[i]);
    return m;
  }

  // [columns, rows] from dense [rows, columns].
  Matrix transpose(const float* dense, int64_t rows, int64_t columns) {
    const Matrix m = zeros(columns, rows);
    transpose_into({dense, columns}, rows, columns, m);
    return m;
  }

  Tape tape(const LstmShape& shape, bool speaking) {
    return {array<uint8_t>(Tape::size(shape, speaking)), shape, speaking};
  }

 private:
  struct alignas(4 * kLineFloats) Line {
    float values[kLineFloats];
  };
  struct Block {
    std::unique_ptr<Line[]> lines;
    size_t size = 0;
  };
  struct Stack {
    std::vector<Block> blocks;
    size_t block = 0, used = 0;
  };
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kBlockLines = 0;  // a block for each array, so that overruns show
#else
  static constexpr size_t kBlockLines = 1 << 17;
#endif

  static Stack& thread_stack() {
    static thread_local Stack stack;
    return stack;
  }

  Line* take(size_t lines) {
    if (stack_.used > 0 && stack_.used + lines > stack_.blocks[stack_.block].size) {
      ++stack_.block, stack_.used = 0;
    }
    if (stack_.block == stack_.blocks.size()) stack_.blocks.emplace_back();
    Block& block = stack_.blocks[stack_.block];
    if (block.size < lines || (kBlockLines == 0 && block.size != lines)) {
      const size_t size = std::max(lines, kBlockLines);
      block = {std::unique_ptr<Line[]>(new Line[size]), size};
    }
    stack_.used += lines;
    return block.lines.get() + stack_.used - lines;
  }

  Stack& stack_ = thread_stack();
  size_t block_, used_;
};

inline void copy_out(ConstMatrix m, int64_t rows, int64_t columns, float* dense) {
  for (int64_t i = 0; i < rows; ++i) std::copy_n(m[i], columns, dense + i * columns);
}

inline void add_rows(ConstMatrix m, int64_t rows, int64_t columns, float* padded_sums) {
  for (int64_t j = 0; j < columns; j += kLanes) {
    Vec sum{};
    for (int64_t i = 0; i < rows; ++i) sum += load(m[i] + j);
    add_to(padded_sums + j, sum);
  }
}

}  // namespace repro::cpu::REPRO_ISA

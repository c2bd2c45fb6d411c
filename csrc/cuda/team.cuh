// The team of common/task.h, as a block. Each thread has one lane, and no sum uses atomics.
#pragma once

#include <type_traits>

#include "cuda/products.cuh"

namespace repro::cuda {

// Two such blocks fit a multiprocessor without spilling. The emulator tries other sizes.
constexpr int kThreads = 192;

// Holds one of the faults met since the host last read it.
__device__ int fault_flag = kNoFault;

struct Math {
  static REPRO_SHARED_FN float splat(float x) { return x; }
  static REPRO_SHARED_FN float first(float x) { return x; }
  static REPRO_SHARED_FN float total(float x) { return x; }
  static REPRO_SHARED_FN float largest(float x) { return x; }
  static REPRO_SHARED_FN float at_least(float x, float low) { return low > x ? low : x; }
  static REPRO_SHARED_FN float at_most(float x, float high) { return high < x ? high : x; }
  static REPRO_SHARED_FN float sqrt(float x) { return sqrtf(x); }
  static REPRO_SHARED_FN float exp(float x) { return expf(x); }
  static REPRO_SHARED_FN float log(float x) { return logf(x); }
  static REPRO_SHARED_FN float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }
  static REPRO_SHARED_FN float tanh(float x) { return tanhf(x); }
  static REPRO_SHARED_FN float squash(float x, float slope) {
    return slope == 2 ? tanh(x) : sigmoid(x);
  }
};

struct Lane {
  int64_t column;

  REPRO_SHARED_FN float load(const float* row) const { return row[column]; }
  REPRO_SHARED_FN void store(float* row, float v) const { row[column] = v; }
  __device__ void store(Bfloat16* row, float v) const {
    row[column] = Bfloat16::of(__float_as_uint(v));
  }
  REPRO_SHARED_FN void add(float* row, float v) const { row[column] += v; }
  REPRO_SHARED_FN float only(float v, float) const { return v; }
  REPRO_SHARED_FN int count_at_most(float v, float limit) const { return v <= limit; }
  REPRO_SHARED_FN int first_above(float v, float limit) const { return v > limit ? column : kNone; }
};

class Team {
 public:
  using Vec = float;
  using Math = cuda::Math;

  // Shared memory.
  struct Scratch {
    float partial_sums[kThreads];
    int marked[kThreads / kWarp];
  };

  __device__ Team(Arithmetic how, Scratch& scratch)
      : how_(how == Arithmetic::kTensorCores && !kHasTensorCores ? Arithmetic::kRounded : how),
        scratch_(scratch) {}

  __device__ void report(Fault fault) const { atomicMax(&fault_flag, int{fault}); }

  template <class Body>
  static REPRO_SHARED_FN void along(int64_t columns, Body body) {
    for (int64_t column = 0; column < columns; ++column) body(Lane{column});
  }

  static REPRO_SHARED_FN void prefetch(const void*) {}
  static REPRO_SHARED_FN void prefetch_near(const void*) {}
  __device__ void expect(const float*, const float*) const {}

  template <class Body>
  __device__ void for_each(int64_t count, Body body) {
    for (int64_t i = threadIdx.x; i < count; i += blockDim.x) body(i);
    __syncthreads();
  }

  template <class Body>
  __device__ void for_each(int rows, int64_t columns, Body body) {
    if (columns > 0) {
      // A division for each item would cost more than most bodies do.
      const unsigned width = lesser(columns, blockDim.x + 1);
      const unsigned down = blockDim.x / width, across = blockDim.x % width;
      int64_t column = threadIdx.x % width;
      for (int i = threadIdx.x / width; i < rows; i += down) {
        body(i, Lane{column});
        if ((column += across) >= columns) column -= columns, ++i;
      }
    }
    __syncthreads();
  }

  template <class Value, class Finish>
  __device__ void for_each(int rows, int64_t columns, Value value, Finish finish) {
    for_each(rows, columns, [&](int i, Lane lane) { finish(i, lane, value(i, lane)); });
  }

  template <class Body>
  __device__ void down_columns(int rows, int64_t columns, Body body) {
    for_each(rows, columns, body);
  }

  // Where columns are fewer than threads, several share each, and add their sums in order.
  template <class Value, class Finish>
  __device__ void sum(int rows, int columns, Value value, Finish finish) {
    const int sharers = columns > 0 ? blockDim.x / columns : 0;
    const auto total_of = [&](int column, int first, int stride) {
      float total = 0;
      for (int i = first; i < rows; i += stride) total += value(i, Lane{column});
      return total;
    };
    if (sharers < 2) {
      return for_each(columns, [&](int column) { finish(Lane{column}, total_of(column, 0, 1)); });
    }
    float* partial = scratch_.partial_sums;
    for_each(sharers * columns,
             [&](int own) { partial[own] = total_of(own % columns, own / columns, sharers); });
    for_each(columns, [&](int column) {
      float total = 0;
      for (int sharer = 0; sharer < sharers; ++sharer) total += partial[sharer * columns + column];
      finish(Lane{column}, total);
    });
  }

  // Several rows are loaded at once. One with an earlier one's target goes on from its sum.
  template <class Target, class Value>
  __device__ void scatter(int rows, int64_t columns, Target target, Value value) {
    constexpr int kAtOnce = 4;
    for_each(rows > 0 ? columns : 0, [&](int64_t column) {
      for (int first = 0; first < rows; first += kAtOnce) {
        float *to[kAtOnce], sums[kAtOnce], added[kAtOnce];
#pragma unroll
        for (int r = 0; r < kAtOnce; ++r) {
          const int i = lesser(first + r, rows - 1);
          to[r] = target(i) + column, sums[r] = *to[r], added[r] = value(i, Lane{column});
        }
#pragma unroll
        for (int r = 0; r < kAtOnce; ++r) {
#pragma unroll
          for (int q = 0; q < r; ++q) sums[r] = to[q] == to[r] ? sums[q] : sums[r];
          if (first + r < rows) *to[r] = sums[r] += added[r];
        }
      }
    });
  }

  // No two items share a slot.
  template <class Key, class Place>
  __device__ int compact(int count, Key key_of, Place place) {
    const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
    int used = 0;
    for (int done = 0; done < count; done += blockDim.x) {
      const int i = done + threadIdx.x;
      const bool is_marked = i < count && key_of(i) != kNone;
      const unsigned marks = __ballot_sync(~0u, is_marked);
      if (lane == 0) scratch_.marked[warp] = __popc(marks);
      __syncthreads();
      int slot = used + __popc(marks & ((1u << lane) - 1));
      for (int other = 0; other < warps(); ++other) {
        slot += other < warp ? scratch_.marked[other] : 0, used += scratch_.marked[other];
      }
      if (is_marked) place(i, slot, true);
      __syncthreads();
    }
    return used;
  }

  static REPRO_SHARED_FN Operand operand(Arena& arena, int depth, int columns) {
    const int64_t room = greater(int64_t{depth} * columns, 2 * fragment_count(depth, columns));
    return {arena.array<float>(room), depth, columns};
  }

  __device__ void prepare(const Operand& operand, const float* values, bool transposed) {
    const auto value = [=](int64_t k, int64_t j) {
      return values[transposed ? j * operand.depth + k : k * operand.columns + j];
    };
    if (how_ == Arithmetic::kTensorCores) {
      return for_each(fragment_count(operand.depth, operand.columns), [&](int64_t i) {
        reinterpret_cast<Fragment*>(operand.data)[i] = fragment_at(i, operand, value);
      });
    }
    for_each(operand.depth, operand.columns, [&](int64_t k, Lane lane) {
      lane.store(operand.data + k * operand.columns, operand_of(value(k, lane.column), how_));
    });
  }

  template <class Left, class Start, class Out>
  __device__ void multiply(int rows, Left left, const Operand& right, Start start, Out out) {
    using Value = std::decay_t<decltype(*left(0))>;
    const auto row = [&](int i) {
      return i < rows ? RowOf<Value>{left(i), start(i), out(i)} : RowOf<Value>{left(0), {}, {}};
    };
    for_each_tile(rows, kWideRows, right.columns, kWideColumns, [&](int top, int side) {
      const int i = top + Seat(threadIdx.x % kWarp).group;
      multiply_tile(row(i), row(i + 8), right, side, how_);
    });
  }

  template <class Left, class Right>
  __device__ void accumulate(int depth, Left left, int m, Right right, int n, float* out) {
    for_each_tile(m, kSquare, n, kSquare, [&](int top, int side) {
      accumulate_tile(depth, left, m, top, right, n, side, out, how_);
    });
  }

 private:
  static __device__ int warps() { return blockDim.x / kWarp; }

  // A whole warp takes each. Neighbours share columns, and so the weights that they load.
  template <class Body>
  __device__ void for_each_tile(int rows, int height, int columns, int width, Body body) {
    const int down = groups_of(rows, height), tiles = down * groups_of(columns, width);
    for (int tile = threadIdx.x / kWarp; tile < tiles; tile += warps()) {
      body(tile % down * height, tile / down * width);
    }
    __syncthreads();
  }

  const Arithmetic how_;
  Scratch& scratch_;
};

}  // namespace repro::cuda

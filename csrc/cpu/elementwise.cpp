#include "cpu/elementwise.h"

#include <algorithm>
#include <type_traits>

namespace repro::cpu {
namespace {

using Operation = Elementwise::Operation;
using Type = Elementwise::Type;

constexpr int kChunk = 256;

template <class Body>
void with_type(Type type, Body body) {
  switch (type) {
    case Type::kFloat:
      return body(float{});
    case Type::kDouble:
      return body(double{});
    case Type::kLong:
      return body(int64_t{});
    case Type::kBool:
      return body(bool{});
  }
}

// `body(i, element)` for `count` elements along the last axis, from `at`.
template <class Body>
void walk(const Elementwise::Array& array, const int64_t* at, int count, Body body) {
  char* start = array.data;
  for (int axis = 0; axis < Elementwise::kAxes; ++axis) start += at[axis] * array.strides[axis];
  with_type(array.type, [&](auto zero) {
    auto* first = reinterpret_cast<decltype(zero)*>(start);
    const int64_t step = array.strides[Elementwise::kAxes - 1] / int64_t{sizeof zero};
    const auto each = [&](auto step) {
      for (int i = 0; i < count; ++i) body(i, first[i * step]);
    };
    if (step == 1) return each(std::integral_constant<int, 1>{});
    step ? each(step) : each(std::integral_constant<int, 0>{});
  });
}

// The result replaces `a`.
template <class T>
void compute(Operation operation, int count, T* a, const T* b, const T* c) {
  const auto each = [&](auto value) {
    for (int i = 0; i < count; ++i) a[i] = value(a[i], i);
  };
  switch (operation) {
    case Operation::kCopy:
      return;
    case Operation::kAdd:
      return each([&](T x, int i) { return x + b[i]; });
    case Operation::kSub:
      return each([&](T x, int i) { return x - b[i]; });
    case Operation::kMul:
      return each([&](T x, int i) { return x * b[i]; });
    case Operation::kDiv:
      return each([&](T x, int i) { return x / b[i]; });
    case Operation::kEq:
      return each([&](T x, int i) { return x == b[i]; });
    case Operation::kLt:
      return each([&](T x, int i) { return x < b[i]; });
    case Operation::kLe:
      return each([&](T x, int i) { return x <= b[i]; });
    case Operation::kWhere:
      return each([&](T x, int i) { return x ? b[i] : c[i]; });
    case Operation::kClamp:
      return each([&](T x, int i) { return std::min(std::max(x, b[i]), c[i]); });
  }
}

template <class T>
void run_as(const Elementwise& e) {
  T values[Elementwise::kMostInputs][kChunk];
  int64_t at[Elementwise::kAxes];
  for (at[0] = 0; at[0] < e.sizes[0]; ++at[0]) {
    for (at[1] = 0; at[1] < e.sizes[1]; ++at[1]) {
      for (at[2] = 0; at[2] < e.sizes[2]; at[2] += kChunk) {
        const int count = std::min<int64_t>(kChunk, e.sizes[2] - at[2]);
        for (int k = 0; k < e.input_count; ++k) {
          walk(e.inputs[k], at, count, [&](int i, auto x) { values[k][i] = x; });
        }
        compute(e.operation, count, values[0], values[1], values[2]);
        walk(e.out, at, count, [&](int i, auto& x) { x = values[0][i]; });
      }
    }
  }
}

}  // namespace

void Elementwise::run() const {
  type == Type::kFloat    ? run_as<float>(*this)
  : type == Type::kDouble ? run_as<double>(*this)
                          : run_as<int64_t>(*this);
}

}  // namespace repro::cpu

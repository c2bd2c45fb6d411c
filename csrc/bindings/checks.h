// Tensors to checked pointers. Kernels trust whatever passes here.
#pragma once

#include <sys/mman.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include <atomic>
#include <stdexcept>
#include <string>

#include "common/args.h"

namespace repro::bindings {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using Shape = std::vector<int64_t>;

inline void require(bool condition, const std::string& message) {
  if (!condition) throw std::runtime_error(message);
}

inline int in_range(int64_t value, const char* name, int64_t low, int64_t high) {
  if (value < low || value > high) {
    throw std::runtime_error(std::string(name) + " must be from " + std::to_string(low) + " to " +
                             std::to_string(high) + ", not " + std::to_string(value));
  }
  return static_cast<int>(value);
}

inline int64_t size_of(const Tensor& tensor, const char* name, int dimensions, int axis) {
  if (tensor.dim() != dimensions) {
    throw std::runtime_error(std::string(name) + " must have " + std::to_string(dimensions) +
                             " dimensions, not " + std::to_string(tensor.dim()));
  }
  return tensor.size(axis);
}

inline LstmShape lstm_shape(int64_t batch, int64_t max_len, int64_t hidden, int64_t alphabet) {
  return {in_range(batch, "the batch size", 1, kMaxBatch),
          in_range(max_len, "max_len", 1, kMaxLength),
          in_range(hidden, "the hidden size", 1, kMaxHidden),
          in_range(alphabet, "the alphabet size", 1, kMaxAlphabet)};
}

template <class T>
constexpr std::pair<ScalarType, const char*> dtype() {
  if constexpr (std::is_same_v<T, float>) return {ScalarType::Float, "float32"};
  if constexpr (std::is_same_v<T, double>) return {ScalarType::Double, "float64"};
  if constexpr (std::is_same_v<T, int64_t>) return {ScalarType::Long, "int64"};
  if constexpr (std::is_same_v<T, int32_t>) return {ScalarType::Int, "int32"};
  if constexpr (std::is_same_v<T, uint8_t>) return {ScalarType::Byte, "uint8"};
}

template <class Sizes>
std::string spell(const Sizes& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

// One call of an op. Its `anchor` tensor sets the device and the number of runs.
class Call {
 public:
  Call(const Tensor& anchor, const char* name, int dimensions)
      : runs(in_range(size_of(anchor, name, dimensions, 0), "the number of runs", 1, kMaxRuns)),
        anchor_(anchor) {}

  template <class T>
  const T* read(const Tensor& tensor, const char* name, const Shape& shape) {
    check<T>(tensor, name, shape);
    if (tensor.is_contiguous()) return static_cast<const T*>(tensor.const_data_ptr());
    copies_.push_back(torch::stable::contiguous(tensor));
    return static_cast<const T*>(copies_.back().const_data_ptr());
  }

  template <class T>
  const T* read(const std::optional<Tensor>& tensor, const char* name, const Shape& shape) {
    return tensor ? read<T>(*tensor, name, shape) : nullptr;
  }

  template <class T>
  T* change(const Tensor& tensor, const char* name, const Shape& shape) const {
    check<T>(tensor, name, shape);
    require(tensor.is_contiguous(), std::string(name) + " must be contiguous");
    return data<T>(tensor);
  }

  template <class T>
  Tensor empty(const Shape& shape) const {
    return torch::stable::new_empty(anchor_, shape, dtype<T>().first);
  }

  // A large tape is fresh memory each time, and faulting it in by small pages costs as much as
  // the arithmetic that fills it.
  Tensor tape(int64_t bytes) const {
    constexpr uintptr_t kHugePage = 2 << 20, kLargeTape = 16 * kHugePage;
    const Tensor tensor = empty<uint8_t>({runs, bytes});
    const uintptr_t start = reinterpret_cast<uintptr_t>(data<uint8_t>(tensor)), size = runs * bytes;
    if (tensor.is_cpu() && size >= kLargeTape) {
      const uintptr_t aligned = (start + kHugePage - 1) / kHugePage * kHugePage;
      madvise(reinterpret_cast<void*>(aligned), size - kHugePage, MADV_HUGEPAGE);
    }
    return tensor;
  }

  Tensor zeros(const Shape& shape) const {
    return torch::stable::new_zeros(anchor_, shape, ScalarType::Float);
  }

  // Null for an output that was not asked for, and so is empty.
  template <class T>
  static T* data(const Tensor& tensor) {
    return tensor.numel() ? static_cast<T*>(tensor.mutable_data_ptr()) : nullptr;
  }

  Population population(const Tensor& target_weights, const Tensor& distractor_weights,
                        const Tensor& members, const Tensor& sizes) {
    constexpr int kMaxCategories = 1 << 15;
    const int C =
        in_range(size_of(members, "members", 3, 1), "the number of categories", 2, kMaxCategories);
    const int M = in_range(members.size(2), "the largest category's size", 1, 1 << 24);
    return {C,
            M,
            read<float>(target_weights, "target_weights", {runs, C}),
            read<float>(distractor_weights, "distractor_weights", {runs, C, C}),
            read<int32_t>(members, "members", {runs, C, M}),
            read<int32_t>(sizes, "sizes", {runs, C})};
  }

  const int runs;

 private:
  template <class T>
  void check(const Tensor& tensor, const char* name, const Shape& shape) const {
    const auto refuse = [&](const std::string& rule) {
      throw std::runtime_error(std::string(name) + " must " + rule);
    };
    if (tensor.scalar_type() != dtype<T>().first) refuse(std::string("be ") + dtype<T>().second);
    if (tensor.is_cpu() != anchor_.is_cpu() ||
        tensor.get_device_index() != anchor_.get_device_index()) {
      refuse("be on the same device as the other arguments");
    }
    const auto sizes = tensor.sizes();
    if (!std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end())) {
      refuse("have shape " + spell(shape) + ", not " + spell(sizes));
    }
  }

  const Tensor& anchor_;
  std::vector<Tensor> copies_;
};

// One thread a run. `body` may return a Fault, which is thrown once all threads are done.
template <class Body>
void for_each_run(int runs, Body body) {
  std::atomic<Fault> fault{kNoFault};
  torch::stable::parallel_for(0, runs, 1, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      if constexpr (std::is_void_v<decltype(body(run))>) {
        body(run);
      } else if (const Fault found = body(run)) {
        fault = found;
      }
    }
  });
  if (fault != kNoFault) throw std::runtime_error(describe(fault));
}

}  // namespace repro::bindings

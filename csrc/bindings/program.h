// Calls on CPU tensors that were recorded once, to be made again on the same memory.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <vector>

#include "bindings/device.h"
#include "cpu/elementwise.h"

namespace repro::bindings {

inline thread_local int threads = 1;

inline void run_or_throw(const Backend& backend, const std::vector<BoundJob>& jobs) {
  if (const Fault fault = backend.run(jobs)) throw std::runtime_error(describe(fault));
}

class Program {
 public:
  size_t size() const { return stages_.size(); }

  // `owner` keeps the memory alive.
  void add(const BoundJob& job, pybind11::object owner) {
    if (stages_.empty() || !stages_.back().then.empty()) stages_.emplace_back();
    stages_.back().jobs.push_back(job);
    owners_.append(owner);
  }

  // `arrays` are the result and the inputs, as NumPy arrays of one shape with three axes.
  void add_elementwise(int operation, int type, const pybind11::list& arrays,
                       pybind11::list types) {
    using cpu::Elementwise;
    Elementwise e{Elementwise::Operation(operation), Elementwise::Type(type)};
    e.input_count = arrays.size() - 1;
    for (int k = 0; k <= e.input_count; ++k) {
      const pybind11::buffer_info info = pybind11::buffer(arrays[k]).request();
      Elementwise::Array& array = k ? e.inputs[k - 1] : e.out;
      array = {static_cast<char*>(info.ptr), Elementwise::Type(types[k].cast<int>())};
      for (int axis = 0; axis < Elementwise::kAxes; ++axis) {
        e.sizes[axis] = info.shape.at(axis), array.strides[axis] = info.strides.at(axis);
      }
    }
    if (stages_.empty()) stages_.emplace_back();
    stages_.back().then.push_back(e);
    owners_.append(arrays);
  }

  void run() const {
    const pybind11::gil_scoped_release release;
    for (const Stage& stage : stages_) {
      if (!stage.jobs.empty()) run_or_throw(*backend_for(kNone, nullptr, threads), stage.jobs);
      for (const cpu::Elementwise& e : stage.then) e.run();
    }
  }

 private:
  struct Stage {
    std::vector<BoundJob> jobs;
    std::vector<cpu::Elementwise> then;
  };

  std::vector<Stage> stages_;
  pybind11::list owners_;
};

inline thread_local Program* recording = nullptr;

}  // namespace repro::bindings

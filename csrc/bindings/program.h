// Calls on CPU tensors that were recorded once, to be made again on the same memory.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <vector>

#include "bindings/device.h"

namespace repro::bindings {

inline thread_local int threads = 1;

inline void run_without_the_lock(const Backend& backend, const std::vector<BoundJob>& jobs) {
  const pybind11::gil_scoped_release release;
  if (const Fault fault = backend.run(jobs)) throw std::runtime_error(describe(fault));
}

struct Program {
  std::vector<BoundJob> jobs;
  pybind11::list kept;  // whatever owns their memory

  void run() const { run_without_the_lock(*backend_for(kNone, nullptr, threads), jobs); }
};

inline thread_local Program* recording = nullptr;

}  // namespace repro::bindings

// The CPU's back end, and the choice among its builds.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/backend.h"
#include "cpu/products.h"

namespace repro::cpu {

// Grows, and is kept, so that every step reuses the same, cached, addresses.
class Buffer {
 public:
  template <class T>
  T* at_least(int64_t count) {
    if (const int64_t lines = groups_of(count * sizeof(T), kLineBytes); lines > size_) grow(lines);
    return reinterpret_cast<T*>(lines_.get());
  }

 private:
  struct alignas(kLineBytes) Line {
    uint8_t bytes[kLineBytes];
  };

  void grow(int64_t lines);

  std::unique_ptr<Line[]> lines_;
  int64_t size_ = 0;
};

// One thread's.
struct Scratch {
  Buffer shared, local, tape, packing, keys, slots;
};
Scratch& thread_scratch();

// What one instruction set offers. `run_phase` does one task's phase, on the calling thread.
struct Kernels {
  Memory (*measure)(const Job&);
  bool (*has_phase)(const Job&, int phase);
  Fault (*run_phase)(const Job&, int phase, Task, Memory, const Products&);
};

// The instruction sets that this build has and this processor runs, best first.
std::vector<std::string> instruction_sets();
std::string instruction_set();
void use_instruction_set(const std::string& name);

const Kernels& chosen_kernels();
const Products& chosen_products(bool rounded);

std::unique_ptr<Backend> make_backend(int threads);

}  // namespace repro::cpu

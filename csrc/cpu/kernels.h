// The CPU kernels. Each call serves one run on one thread, so its result cannot depend on the
// cohort or on the number of threads.
#pragma once

#include <string>
#include <vector>

#include "common/args.h"

namespace repro::cpu {

// As `Purpose` in repro/ops/uniform.py.
enum Purpose { kEpisodes = 0, kSymbols = 1, kPointing = 2 };

struct Kernels {
  void (*speak)(const SpeakArgs&, int64_t run);
  void (*speak_backward)(const SpeakBackwardArgs&, int64_t run);
  void (*listen)(const ListenArgs&, int64_t run);
  void (*listen_backward)(const ListenBackwardArgs&, int64_t run);
  double (*peak_flops)();
};

// The instruction sets that this build has and this processor runs, best first.
std::vector<std::string> instruction_sets();
std::string instruction_set();
void use_instruction_set(const std::string& name);

enum Build { kPortable, kAvx2, kAvx512 };
Build chosen_build();

// Declares a table of kernels that each build defines, and a function that gives the chosen one.
// clang-format off
#ifdef __x86_64__
#define REPRO_DISPATCHED(Table, name, function)                            \
  namespace portable { extern const Table name; }                          \
  namespace avx2 { extern const Table name; }                              \
  namespace avx512 { extern const Table name; }                            \
  inline const Table& function() {                                         \
    const Table* builds[] = {&portable::name, &avx2::name, &avx512::name}; \
    return *builds[chosen_build()];                                        \
  }
#else
#define REPRO_DISPATCHED(Table, name, function)   \
  namespace portable { extern const Table name; } \
  inline const Table& function() { return portable::name; }
#endif
// clang-format on

REPRO_DISPATCHED(Kernels, kKernels, kernels)

}  // namespace repro::cpu

// Chooses among the builds of kernels.cpp at run time.
#include <atomic>
#include <stdexcept>

#include "cpu/kernels.h"

namespace repro::cpu {

// clang-format off
namespace portable { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
// clang-format on

namespace {

struct Build {
  const char* name;
  const Kernels* kernels;
};

const std::vector<Build>& usable_builds() {
  static const std::vector<Build> builds = [] {
    std::vector<Build> found;
#ifdef __x86_64__
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      found.push_back({"avx512", &avx512::kKernels});
    }
    if (has_avx2) found.push_back({"avx2", &avx2::kKernels});
#endif
    found.push_back({"portable", &portable::kKernels});
    return found;
  }();
  return builds;
}

std::atomic<size_t> chosen{0};

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Build& build : usable_builds()) names.emplace_back(build.name);
  return names;
}

std::string instruction_set() { return usable_builds()[chosen].name; }

void use_instruction_set(const std::string& name) {
  for (size_t i = 0; i < usable_builds().size(); ++i) {
    if (name == usable_builds()[i].name) {
      chosen = i;
      return;
    }
  }
  throw std::invalid_argument("this processor cannot run the instruction set " + name);
}

const Kernels& kernels() { return *usable_builds()[chosen].kernels; }

}  // namespace repro::cpu

// Chooses among the builds of kernels.cpp at run time.
#include <atomic>
#include <stdexcept>

#include "cpu/kernels.h"

namespace repro::cpu {
namespace {

constexpr const char* kNames[] = {"portable", "avx2", "avx512"};

const std::vector<Build>& usable_builds() {
  static const std::vector<Build> builds = [] {
    std::vector<Build> found;
#ifdef __x86_64__
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      found.push_back(kAvx512);
    }
    if (has_avx2) found.push_back(kAvx2);
#endif
    found.push_back(kPortable);
    return found;
  }();
  return builds;
}

std::atomic<size_t> chosen{0};

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Build build : usable_builds()) names.emplace_back(kNames[build]);
  return names;
}

std::string instruction_set() { return kNames[chosen_build()]; }

void use_instruction_set(const std::string& name) {
  for (size_t i = 0; i < usable_builds().size(); ++i) {
    if (name == kNames[usable_builds()[i]]) {
      chosen = i;
      return;
    }
  }
  throw std::invalid_argument("this processor cannot run the instruction set " + name);
}

Build chosen_build() { return usable_builds()[chosen]; }

}  // namespace repro::cpu

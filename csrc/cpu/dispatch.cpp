// Chooses among the instruction sets at run time.
#include <atomic>
#include <stdexcept>

#include "cpu/backend.h"

#define REPRO_DECLARE_BUILD(name)         \
  namespace name {                        \
  extern const Kernels kKernels;          \
  extern const Products kExact, kRounded; \
  }

namespace repro::cpu {

REPRO_DECLARE_BUILD(portable)
REPRO_DECLARE_BUILD(avx2)
REPRO_DECLARE_BUILD(avx512)
REPRO_DECLARE_BUILD(avx512bf16)

namespace {

struct Build {
  const char* name;
  const Kernels& kernels;
  const Products &exact, &rounded;
};

std::vector<Build> find_builds() {
  std::vector<Build> found;
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    if (__builtin_cpu_supports("avx512bf16")) {
      found.push_back({"avx512bf16", avx512::kKernels, avx512::kExact, avx512bf16::kRounded});
    }
    found.push_back({"avx512", avx512::kKernels, avx512::kExact, avx512::kRounded});
  }
  if (has_avx2) found.push_back({"avx2", avx2::kKernels, avx2::kExact, avx2::kRounded});
#endif
  found.push_back({"portable", portable::kKernels, portable::kExact, portable::kRounded});
  return found;
}

const std::vector<Build>& usable_builds() {
  static const std::vector<Build> builds = find_builds();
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

const Kernels& chosen_kernels() { return usable_builds()[chosen].kernels; }

const Products& chosen_products(bool rounded) {
  return rounded ? usable_builds()[chosen].rounded : usable_builds()[chosen].exact;
}

}  // namespace repro::cpu

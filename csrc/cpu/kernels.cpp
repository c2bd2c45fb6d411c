// Compiled once for each instruction set, whose name is REPRO_ISA.
#include "common/kernels.h"

#include "cpu/team.h"

namespace repro::cpu::REPRO_ISA {
namespace {

template <class Args>
using KernelFor = Kernel<Team, std::decay_t<Args>>;

Memory measure_job(const Job& job) {
  return std::visit([](const auto& args) { return measure<Team>(args); }, job);
}

bool has_phase(const Job& job, int phase) {
  return std::visit([=](const auto& a) { return KernelFor<decltype(a)>::has_phase(a, phase); },
                    job);
}

Fault run_phase(const Job& job, int phase, Task task, Memory memory, const Products& products) {
  [[maybe_unused]] FlushDenormals flush;
  Team team(products, thread_scratch());
  std::visit([&](const auto& a) { KernelFor<decltype(a)>(a, task, memory).run(team, phase); }, job);
  return team.fault;
}

}  // namespace

extern const Kernels kKernels{measure_job, has_phase, run_phase};

}  // namespace repro::cpu::REPRO_ISA

// Shares a job's runs, or a run's parts, among threads. Who does which changes no result.
#include "cpu/backend.h"

#include <atomic>
#include <new>

namespace repro::cpu {

void Buffer::grow(int64_t lines) {
  lines_.reset(), size_ = 0;
  lines_.reset(new Line[lines]()), size_ = lines;
}

Scratch& thread_scratch() {
  static thread_local Scratch scratch;
  return scratch;
}

namespace {

const Work& work_of(const Job& job) {
  return std::visit([](const auto& args) -> const Work& { return args.work; }, job);
}

template <class Body>
void share_out(int count, int threads, Body body) {
  if (threads == 1 || count == 1) {
    for (int i = 0; i < count; ++i) body(i);
    return;
  }
  std::atomic<bool> exhausted{false};
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int i = 0; i < count; ++i) {
    try {
      body(i);
    } catch (const std::bad_alloc&) {  // nothing may be thrown out of a parallel loop
      exhausted = true;
    }
  }
  if (exhausted) throw std::bad_alloc();
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads) {}

  Needs needs(const Job& job) const override {
    const Work& work = work_of(job);
    return {work.taped ? kernels_.measure(job).tape.bytes * work.runs * work.parts() : 0, 0};
  }

  Fault run(const Job& job, uint8_t* tape, uint8_t*) const override {
    const Work& work = work_of(job);
    const Memory sizes = kernels_.measure(job);
    const Products& products = chosen_products(work.rounded);
    const int parts = work.parts();
    // Whichever leaves fewer threads idle. A run on one thread stays in that core's cache.
    const bool by_run = groups_of(work.runs, threads_) * parts <= work.runs * groups_of(parts, threads_);
    std::atomic<Fault> fault{kNoFault};
    share_out(work.runs, by_run ? threads_ : 1, [&](int64_t run) {
      uint8_t* shared = thread_scratch().shared.at_least<uint8_t>(sizes.shared.bytes);
      for (int phase = 0; phase < kMostPhases; ++phase) {
        if (!kernels_.has_phase(job, phase)) continue;
        share_out(phase % 2 ? parts : 1, by_run ? 1 : threads_, [&](int part) {
          Scratch& own = thread_scratch();
          const Memory memory{{shared},
                              {own.local.at_least<uint8_t>(sizes.local.bytes)},
                              {work.taped ? tape + (run * parts + part) * sizes.tape.bytes
                                          : own.tape.at_least<uint8_t>(sizes.tape.bytes)}};
          const Fault found = kernels_.run_phase(job, phase, {work, run, part}, memory, products);
          if (found) fault = found;
        });
      }
    });
    return fault;
  }

 private:
  const Kernels& kernels_ = chosen_kernels();
  const int threads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace repro::cpu

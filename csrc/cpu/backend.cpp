// Shares a job's runs, or a run's parts, among threads. Who does which changes no result.
#include "cpu/backend.h"

#include <algorithm>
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

  Fault run(const std::vector<BoundJob>& jobs) const override {
    const int runs = work_of(jobs[0].job).runs;
    // Whichever leaves fewer threads idle. A run that takes all its jobs at once stays in cache.
    const bool by_run = std::all_of(jobs.begin(), jobs.end(), [&](const BoundJob& bound) {
      const int parts = work_of(bound.job).parts();
      return work_of(bound.job).runs == runs &&
             groups_of(runs, threads_) * parts <= runs * groups_of(parts, threads_);
    });
    std::atomic<Fault> fault{kNoFault};
    if (by_run) {
      share_out(runs, threads_, [&](int run) {
        for (const BoundJob& bound : jobs) run_one(bound, run, 1, fault);
      });
    } else if (jobs.size() > 1) {
      for (const BoundJob& bound : jobs) {
        if (const Fault found = run({bound})) fault = found;
      }
    } else {
      for (int run = 0; run < runs; ++run) run_one(jobs[0], run, threads_, fault);
    }
    return fault;
  }

 private:
  void run_one(const BoundJob& bound, int64_t run, int threads, std::atomic<Fault>& fault) const {
    const Job& job = bound.job;
    const Work& work = work_of(job);
    const Memory sizes = kernels_.measure(job);
    const Products& products = chosen_products(work.rounded);
    const int parts = work.parts();
    uint8_t* shared = thread_scratch().shared.at_least<uint8_t>(sizes.shared.bytes);
    for (int phase = 0; phase < kMostPhases; ++phase) {
      if (!kernels_.has_phase(job, phase)) continue;
      share_out(phase % 2 ? parts : 1, threads, [&](int part) {
        Scratch& own = thread_scratch();
        const Memory memory{{shared},
                            {own.local.at_least<uint8_t>(sizes.local.bytes)},
                            {work.taped ? bound.tape + (run * parts + part) * sizes.tape.bytes
                                        : own.tape.at_least<uint8_t>(sizes.tape.bytes)}};
        const Fault found = kernels_.run_phase(job, phase, {work, run, part}, memory, products);
        if (found) fault = found;
      });
    }
  }

  const Kernels& kernels_ = chosen_kernels();
  const int threads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads) { return std::make_unique<CpuBackend>(threads); }

}  // namespace repro::cpu

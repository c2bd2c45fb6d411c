// A grid of (parts, runs). A run of one part takes one launch, and any other one for each phase.
// This is the one CUDA translation unit, so that all kernels share one fault flag.
#include <new>
#include <stdexcept>
#include <string>

#include "common/kernels.h"
#include "cuda/backend.h"
#include "cuda/team.cuh"

namespace repro::cuda {
namespace {

// More would not run at once, and each needs memory. A block then takes several parts in turn.
constexpr int kMostBlocks = 1024;

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

// The workspace has, for each run, its shared memory and then each of its blocks' own.
struct Placement {
  int64_t shared, local, tape;  // in bytes
  int blocks;                   // of one run
  bool taped;

  Placement(const Memory& sizes, const Work& work)
      : shared(sizes.shared.bytes),
        local(sizes.local.bytes),
        tape(sizes.tape.bytes),
        blocks(lesser(work.parts(), groups_of(kMostBlocks, work.runs))),
        taped(work.taped) {}

  REPRO_SHARED_FN int64_t block_bytes() const { return local + (taped ? 0 : tape); }
  REPRO_SHARED_FN int64_t run_bytes() const { return shared + blocks * block_bytes(); }
};

template <class Args>
struct Launch {
  Args args;
  Placement placement;
  Arithmetic arithmetic;
  unsigned phases;  // a bit for each
  uint8_t *tape, *workspace;
};

template <class Args>
__global__ void __launch_bounds__(kThreads, 2)
    run_phases(const __grid_constant__ Launch<Args> launch) {
  __shared__ Team::Scratch scratch;
  // A kernel's hundreds of pointers would fill each thread's registers.
  __shared__ int64_t room[sizeof(Kernel<Team, Args>) / sizeof(int64_t) + 1];
  const Work& work = launch.args.work;
  const Placement& p = launch.placement;
  const int64_t run = blockIdx.y;
  uint8_t* shared = launch.workspace + run * p.run_bytes();
  uint8_t* local = shared + p.shared + blockIdx.x * p.block_bytes();
  Team team(launch.arithmetic, scratch);
  for (int phase = 0; phase < kMostPhases; ++phase) {
    const int parts = !(launch.phases >> phase & 1) ? 0 : phase % 2 ? work.parts() : 1;
    for (int part = blockIdx.x; part < parts; part += p.blocks) {
      uint8_t* tape =
          p.taped ? launch.tape + (run * work.parts() + part) * p.tape : local + p.local;
      team.for_each(1, [&](int) {
        Memory memory{{shared}, {local}, {tape}};
        new (room) Kernel<Team, Args>(launch.args, Task(work, run, part), memory);
      });
      reinterpret_cast<Kernel<Team, Args>*>(room)->run(team, phase);
      __syncthreads();
    }
  }
}

// Makes a device the current one while it lives.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    check(cudaGetDevice(&before_));
    check(cudaSetDevice(device));
  }
  ~OnDevice() { cudaSetDevice(before_); }

 private:
  int before_ = 0;
};

class CudaBackend : public Backend {
 public:
  CudaBackend(int device, cudaStream_t stream) : device_(device), stream_(stream) {}

  Needs needs(const Job& job) const override {
    return std::visit(
        [](const auto& a) -> Needs {
          const Placement p(measure<Team>(a), a.work);
          return {p.taped ? p.tape * a.work.runs * a.work.parts() : 0, p.run_bytes() * a.work.runs};
        },
        job);
  }

  Fault run(const std::vector<BoundJob>& jobs) const override {
    for (const BoundJob& bound : jobs) {
      std::visit([&](const auto& args) { launch(args, bound.tape, bound.workspace); }, bound.job);
    }
    return kNoFault;
  }

  Fault take_fault() const override {
    int fault = kNoFault;
    const int none = kNoFault;
    check(cudaMemcpyFromSymbolAsync(&fault, fault_flag, sizeof fault, 0, cudaMemcpyDeviceToHost,
                                    stream_));
    check(cudaMemcpyToSymbolAsync(fault_flag, &none, sizeof none, 0, cudaMemcpyHostToDevice,
                                  stream_));
    check(cudaStreamSynchronize(stream_));
    return static_cast<Fault>(fault);
  }

 private:
  template <class Args>
  void launch(const Args& args, uint8_t* tape, uint8_t* workspace) const {
    const Placement placement(measure<Team>(args), args.work);
    const Arithmetic arithmetic = !args.work.rounded  ? Arithmetic::kFloat32
                                  : uses_tensor_cores ? Arithmetic::kTensorCores
                                                      : Arithmetic::kRounded;
    const auto start = [&](unsigned phases, int blocks) {
      cudaLaunchConfig_t config{};
      config.gridDim = dim3(blocks, args.work.runs);
      config.blockDim = dim3(kThreads);
      config.stream = stream_;
      check(cudaLaunchKernelEx(&config, run_phases<Args>,
                               Launch<Args>{args, placement, arithmetic, phases, tape, workspace}));
      ++launches;
    };
    unsigned together = 0;
    for (int phase = 0; phase < kMostPhases; ++phase) {
      if (!Kernel<Team, Args>::has_phase(args, phase)) continue;
      if (placement.blocks == 1) {
        together |= 1 << phase;
      } else {
        start(1 << phase, phase % 2 ? placement.blocks : 1);
      }
    }
    if (together) start(together, 1);
  }

  const OnDevice device_;
  const cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int device, void* stream) {
  return std::make_unique<CudaBackend>(device, static_cast<cudaStream_t>(stream));
}

}  // namespace repro::cuda

// Sends each op to the CPU kernels, on torch's threads, or to the CUDA ones, on torch's stream.
#include "bindings/device.h"

#include "common/episode.h"
#include "cpu/kernels.h"
#include "cuda/backend.h"

namespace repro::bindings {
namespace {

void require_symbol(int64_t symbol, const LstmShape& s) {
  if (symbol < 0 || symbol >= s.alphabet) throw std::runtime_error(describe(kBadSymbol));
}

class CpuBackend : public Backend {
 public:
  bool needs_workspace() const override { return false; }

  void uniform(const UniformArgs& a) const override {
    for_each_run(a.runs, [&](int64_t run) {
      UniformStream(a.keys + 2 * run, *a.step, a.purpose).fill(a.out + run * a.count, a.count);
    });
  }

  void sample_episodes(const EpisodeArgs& a) const override {
    for_each_run(a.runs, [&](int64_t run) {
      Fault fault = kNoFault;
      for (int b = 0; b < a.batch && !fault; ++b) fault = draw_episode(a, run, b);
      return fault;
    });
  }

  void speak(const SpeakArgs& a) const override {
    const int64_t T = a.shape.max_len, messages = int64_t{a.runs} * a.shape.batch;
    for (int64_t b = 0; a.speech.given && b < messages; ++b) {
      const int64_t* given = a.speech.given + b * T;
      for (int64_t t = 0; t < T - a.speech.force_end && given[t] != kEndMark; ++t) {
        require_symbol(given[t], a.shape);
      }
    }
    for_each_run(a.runs, [&](int64_t run) { cpu::kernels().speak(a, run); });
  }

  void speak_backward(const SpeakBackwardArgs& a) const override {
    for_each_run(a.runs, [&](int64_t run) { cpu::kernels().speak_backward(a, run); });
  }

  void listen(const ListenArgs& a) const override {
    const int64_t T = a.shape.max_len, messages = int64_t{a.runs} * a.shape.batch;
    for (int64_t b = 0; b < messages; ++b) {
      if (a.lengths[b] < 1 || a.lengths[b] > T) throw std::runtime_error(describe(kBadLength));
      for (int64_t t = 0; t < a.lengths[b]; ++t) require_symbol(a.symbols[b * T + t], a.shape);
    }
    for_each_run(a.runs, [&](int64_t run) { cpu::kernels().listen(a, run); });
  }

  void listen_backward(const ListenBackwardArgs& a) const override {
    for_each_run(a.runs, [&](int64_t run) { cpu::kernels().listen_backward(a, run); });
  }

  void check_faults() const override {}
};

}  // namespace

OnDevice::OnDevice(const Tensor& tensor) {
  if (tensor.is_cpu()) {
    backend_ = std::make_unique<CpuBackend>();
    return;
  }
#ifdef USE_CUDA
  void* stream = nullptr;
  guard_.emplace(tensor.get_device_index());
  require(aoti_torch_get_current_cuda_stream(tensor.get_device_index(), &stream) == 0,
          "torch gave no CUDA stream");
  backend_ = cuda::make_backend(stream);
#else
  throw std::runtime_error("this build has no CUDA kernels");
#endif
}

}  // namespace repro::bindings

// The one CUDA translation unit, so that all kernels share one fault flag.
#include "cuda/backend.h"
#include "cuda/draws.cuh"
#include "cuda/listen.cuh"
#include "cuda/speak.cuh"
#include "cuda/weight_gradient.cuh"

namespace repro::cuda {
namespace {

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(cudaStream_t stream) : stream_(stream) {}

  bool needs_workspace() const override { return true; }

  void uniform(const UniformArgs& a) const override {
    const dim3 grid(blocks_for(a.count, kThreads * kUniformsPerThread), a.runs);
    launch(uniform_kernel, grid, 0, stream_, a);
  }

  void sample_episodes(const EpisodeArgs& a) const override {
    launch(episodes_kernel, dim3(blocks_for(a.batch, kThreads), a.runs), 0, stream_, a);
  }

  void speak(const SpeakArgs& a) const override {
    launch_tiles(speak_kernel<kWideTile>, speak_kernel<kNarrowTile>, stream_, a);
  }

  void speak_backward(const SpeakBackwardArgs& a) const override {
    const int G = 4 * a.shape.hidden, V = a.shape.alphabet;
    launch_tiles(speak_backward_kernel<kWideTile>, speak_backward_kernel<kNarrowTile>, stream_, a);
    launch_weight_gradient(
        a.runs, stream_,
        {a.shape, a.tape, true, false, {a.workspace, G + V}, G, V + 1, a.d_w_hh, a.d_table});
    launch_weight_gradient(
        a.runs, stream_,
        {a.shape, a.tape, true, true, {a.workspace + G, G + V}, V, 1, a.d_w_out, a.d_b_out});
  }

  void listen(const ListenArgs& a) const override {
    launch_tiles(listen_kernel<kWideTile>, listen_kernel<kNarrowTile>, stream_, a);
  }

  void listen_backward(const ListenBackwardArgs& a) const override {
    const int G = 4 * a.shape.hidden, V = a.shape.alphabet;
    launch_tiles(listen_backward_kernel<kWideTile>, listen_backward_kernel<kNarrowTile>, stream_,
                 a);
    launch_weight_gradient(
        a.runs, stream_,
        {a.shape, a.tape, false, false, {a.workspace, G}, G, V, a.d_w_hh, a.d_table});
  }

  void check_faults() const override {
    if (const Fault fault = take_fault(stream_)) throw std::runtime_error(describe(fault));
  }

 private:
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(void* stream) {
  return std::make_unique<CudaBackend>(static_cast<cudaStream_t>(stream));
}

}  // namespace repro::cuda

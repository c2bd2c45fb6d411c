#include "bindings/device.h"

#include <stdexcept>

#include "cpu/backend.h"
#include "cuda/backend.h"

namespace repro::bindings {

std::unique_ptr<Backend> backend_for(int device, [[maybe_unused]] void* stream, int threads) {
  if (device == kNone) return cpu::make_backend(threads);
#ifdef USE_CUDA
  return cuda::make_backend(device, stream);
#else
  throw std::runtime_error("this build has no CUDA kernels");
#endif
}

}  // namespace repro::bindings

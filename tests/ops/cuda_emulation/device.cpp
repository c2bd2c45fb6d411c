// Takes the place of csrc/bindings/device.cpp: every op goes to the emulated CUDA kernels.
#include "bindings/device.h"

#include "cuda/backend.cu"

std::unique_ptr<repro::Backend> repro::bindings::backend_for(int, void*, int) {
  return cuda::make_backend(0, nullptr);
}

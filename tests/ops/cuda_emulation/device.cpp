// Takes the place of csrc/bindings/device.cpp: every op goes to the emulated CUDA kernels.
#include "bindings/device.h"

#include "cuda/backend.cu"

float repro::cuda::shared_memory[kEmulatedSharedBytes / sizeof(float)];

repro::bindings::OnDevice::OnDevice(const Tensor&) : backend_(cuda::make_backend(nullptr)) {}

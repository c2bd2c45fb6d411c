#pragma once

#include <memory>

#include "common/backend.h"

namespace repro::cuda {

// Launches on `stream`, a cudaStream_t of that device. Only take_fault waits for it.
std::unique_ptr<Backend> make_backend(int device, void* stream);

}  // namespace repro::cuda

#pragma once

#include <memory>

#include "common/args.h"

namespace repro::cuda {

// Launches on `stream`, a cudaStream_t of the current device. Only check_faults waits for it.
std::unique_ptr<Backend> make_backend(void* stream);

}  // namespace repro::cuda

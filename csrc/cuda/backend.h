#pragma once

#include <atomic>
#include <memory>

#include "common/backend.h"

namespace repro::cuda {

inline std::atomic<bool> uses_tensor_cores = true;  // for bfloat16; a failed self-check ends it
inline std::atomic<int64_t> launches = 0;

// Launches on `stream`, a cudaStream_t of that device. Only take_fault waits for it.
std::unique_ptr<Backend> make_backend(int device, void* stream);

}  // namespace repro::cuda

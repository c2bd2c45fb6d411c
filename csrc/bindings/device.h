#pragma once

#include <memory>

#include "common/backend.h"

namespace repro::bindings {

// `device` is a GPU's index, with `stream` torch's current one there; or kNone, for the CPU.
std::unique_ptr<Backend> backend_for(int device, void* stream, int threads);

}  // namespace repro::bindings

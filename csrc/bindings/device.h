#pragma once

#include <torch/csrc/stable/accelerator.h>

#include <memory>

#include "bindings/checks.h"

namespace repro::bindings {

// The back end for a tensor's device, which is the current device while this lives.
class OnDevice {
 public:
  explicit OnDevice(const Tensor& tensor);
  const Backend* operator->() const { return backend_.get(); }

 private:
  std::optional<torch::stable::accelerator::DeviceGuard> guard_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace repro::bindings

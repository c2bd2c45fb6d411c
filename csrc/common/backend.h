// What the bindings ask of a device.
#pragma once

#include <variant>
#include <vector>

#include "common/args.h"

namespace repro {

using Job = std::variant<UniformArgs, EpisodeArgs, LinearArgs, EncodeArgs, SendArgs, ReceiveArgs,
                         ChooseArgs, UpdateArgs, AttendArgs, DistinctArgs, MatchArgs, StepArgs>;

// In bytes. The caller provides both, aligned to cache lines.
struct Needs {
  int64_t tape, workspace;
};

struct BoundJob {
  Job job;
  uint8_t *tape, *workspace;
};

class Backend {
 public:
  virtual ~Backend() = default;
  virtual Needs needs(const Job&) const = 0;
  // In order. A GPU returns at once, and keeps any fault for `take_fault`.
  virtual Fault run(const std::vector<BoundJob>&) const = 0;
  virtual Fault take_fault() const { return kNoFault; }
};

}  // namespace repro

#include "games/zipf/step.h"

namespace repro::cpu::REPRO_ISA {

const ZipfKernels kZipf{train_zipf};

}  // namespace repro::cpu::REPRO_ISA

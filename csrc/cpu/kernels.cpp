// Compiled once for each instruction set, whose name is REPRO_ISA. The build puts each game's
// kernels.h before it.
#include "cpu/kernels.h"

#include "cpu/listen.h"
#include "cpu/peak.h"
#include "cpu/speak.h"

namespace repro::cpu::REPRO_ISA {

const Kernels kKernels{speak, speak_backward, listen, listen_backward, peak_flops};

}  // namespace repro::cpu::REPRO_ISA

// Compiled once for each instruction set, whose name is REPRO_ISA.
#include "cpu/kernels.h"

#include "cpu/encoder.h"
#include "cpu/listen.h"
#include "cpu/peak.h"
#include "cpu/signaling_step.h"
#include "cpu/speak.h"

namespace repro::cpu::REPRO_ISA {

extern const Kernels kKernels;
const Kernels kKernels{speak,  speak_backward,  listen,    listen_backward,
                       encode, train_signaling, peak_flops};

}  // namespace repro::cpu::REPRO_ISA

#include "games/signaling/step.h"

namespace repro::cpu::REPRO_ISA {

const SignalingKernels kSignaling{encode, train_signaling};

}  // namespace repro::cpu::REPRO_ISA

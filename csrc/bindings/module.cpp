// What the extension offers besides tensor ops.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cpu/kernels.h"

PYBIND11_MODULE(repro_kernels, m) {
  m.def("instruction_sets", &repro::cpu::instruction_sets);
  m.def("instruction_set", &repro::cpu::instruction_set);
  m.def("use_instruction_set", &repro::cpu::use_instruction_set);
  m.def("tape_bytes", [](int batch, int max_len, int hidden, int alphabet, bool speaking) {
    return repro::Tape::size({batch, max_len, hidden, alphabet}, speaking);
  });
  m.def(
      "peak_flops", [] { return repro::cpu::kernels().peak_flops(); },
      pybind11::call_guard<pybind11::gil_scoped_release>());
}

// The extension's Python interface.
#include "bindings/step.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace {

using namespace repro;
using namespace repro::bindings;

void connect(py::object torch, py::object allocate, py::object stream) {
  const auto kept = [&](const char* name) { return py::object(torch.attr(name)).release(); };
  host().float32 = kept("float32"), host().int64 = kept("int64");
  host().int32 = kept("int32"), host().uint8 = kept("uint8");
  host().allocate = allocate.release(), host().stream = stream.release();
}

py::list instruction_sets() {
  py::list names;
  for (const std::string& name : cpu::instruction_sets()) names.append(name);
  return names;
}

void check_faults(py::handle like) {
  if (const Fault fault = backend_of(like)->take_fault()) throw std::runtime_error(describe(fault));
}

}  // namespace

PYBIND11_MODULE(repro_kernels, m) {
  const std::pair<const char*, py::object (*)(const py::kwargs&)> ops[] = {
      {"uniform", uniform},     {"sample_episodes", sample_episodes},
      {"linear", linear},       {"encode", encode},
      {"send", bindings::send}, {"receive", receive},
      {"choose", choose},       {"update", update},
      {"attend", attend},       {"consult", consult},
      {"distinct", distinct},   {"match", match},
      {"step", bindings::step}};
  for (const auto& [name, op] : ops) m.def(name, op);
  py::class_<Program>(m, "Program", py::module_local())
      .def(py::init())
      .def("__call__", &Program::run)
      .def("add_elementwise", &Program::add_elementwise)
      .def("__len__", &Program::size);
  m.def("record_into", [](Program* program) { recording = program; });
  m.def("connect", connect);
  m.def("check_faults", check_faults);
  m.def("set_threads", [](int count) { return std::exchange(threads, std::max(count, 1)); });
  m.def("instruction_sets", instruction_sets);
  m.def("instruction_set", cpu::instruction_set);
  m.def("use_instruction_set", cpu::use_instruction_set);
  m.def("use_tensor_cores", [](bool wanted) { return cuda::uses_tensor_cores.exchange(wanted); });
  m.def("launches", [] { return cuda::launches.load(); });
  m.def("peak_flops", [](bool rounded) {
    const py::gil_scoped_release release;
    return cpu::chosen_products(rounded).peak_flops();
  });
}

// One call of an op: named tensors to checked pointers. Kernels trust whatever passes here.
//
// Tensors are read through their Python interface, which costs a tenth of what torch's dispatcher
// does, and ties the build to no version of torch.
#pragma once

#include <pybind11/pybind11.h>

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <vector>

#include "bindings/program.h"

namespace repro::bindings {

namespace py = pybind11;

using Shape = std::initializer_list<int64_t>;

// What the extension needs of torch. repro/ops/native.py provides it, and it is never freed.
struct Host {
  py::handle float32, int64, int32, uint8;
  py::handle allocate;  // (like, bytes) to a tensor of bytes
  py::handle stream;    // a GPU's index to its current stream
  py::handle shape = interned("shape"), dtype = interned("dtype"), is_cpu = interned("is_cpu");
  py::handle data_ptr = interned("data_ptr"), get_device = interned("get_device");
  py::handle is_contiguous = interned("is_contiguous");

  static py::handle interned(const char* text) { return PyUnicode_InternFromString(text); }
};

inline Host& host() {
  static Host found;
  return found;
}

inline int in_range(int64_t value, const char* name, int64_t low, int64_t high) {
  if (value < low || value > high) {
    throw std::runtime_error(std::string(name) + " must be from " + std::to_string(low) + " to " +
                             std::to_string(high) + ", not " + std::to_string(value));
  }
  return static_cast<int>(value);
}

inline py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline int64_t integer(py::handle value) {
  const int64_t found = PyLong_AsLongLong(value.ptr());
  if (found == -1 && PyErr_Occurred()) throw py::error_already_set();
  return found;
}

inline py::object attribute(py::handle of, py::handle name) {
  return owned(PyObject_GetAttr(of.ptr(), name.ptr()));
}

inline py::object result_of(py::handle of, py::handle method) {
  return owned(PyObject_CallMethodNoArgs(of.ptr(), method.ptr()));
}

inline std::unique_ptr<Backend> backend_of(py::handle tensor) {
  if (attribute(tensor, host().is_cpu).ptr() == Py_True)
    return backend_for(kNone, nullptr, threads);
  const int device = integer(result_of(tensor, host().get_device));
  return backend_for(device, reinterpret_cast<void*>(integer(host().stream(device))), threads);
}

// Keyword arguments, of which None counts as absent. `anchor` sets the device and the runs.
class Call {
 public:
  Call(const py::kwargs& arguments, const char* anchor, int dimensions)
      : arguments_(arguments),
        anchor_(find(anchor)),
        runs(in_range(size(anchor, dimensions, 0), "the number of runs", 1, kMaxRuns)),
        device_(integer(result_of(anchor_, host().get_device))) {}

  bool has(const char* name) const {
    const PyObject* found = PyDict_GetItemString(arguments_.ptr(), name);
    return found && found != Py_None;
  }

  py::handle find(const char* name) const {
    PyObject* found = PyDict_GetItemString(arguments_.ptr(), name);
    if (!found || found == Py_None) refuse(name, "be given");
    return found;
  }

  int64_t number(const char* name) const { return integer(find(name)); }
  bool flag(const char* name) const { return has(name) && number(name); }

  int64_t size(const char* name, int dimensions, int axis) const {
    const py::tuple shape = attribute(find(name), host().shape);
    if (int64_t(shape.size()) != dimensions) {
      refuse(name, "have " + std::to_string(dimensions) + " dimensions, not " + spell(shape));
    }
    return integer(shape[axis]);
  }

  // From `values`, each attribute's number of them. They must add up to `total`.
  Attributes attributes(int64_t total) const {
    const py::tuple values = py::reinterpret_borrow<py::object>(find("values"));
    Attributes found{in_range(values.size(), "the number of attributes", 1, kMaxAttributes), {}};
    for (int k = 0; k < found.count; ++k) {
      found.first[k + 1] = found.first[k] + in_range(integer(values[k]), "values", 1, kMaxWidth);
    }
    if (found.first[found.count] != total) refuse("values", "fit the other sizes");
    return found;
  }

  template <class T>
  const T* read(const char* name, Shape shape) {
    const py::handle tensor = checked<T>(name, shape);
    if (is_contiguous(tensor)) return address<T>(tensor);
    const py::object copy = tensor.attr("contiguous")();
    copies_.append(copy);
    return address<T>(copy);
  }

  template <class T>
  T* write(const char* name, Shape shape) const {
    const py::handle tensor = checked<T>(name, shape);
    if (!is_contiguous(tensor)) refuse(name, "be contiguous");
    return address<T>(tensor);
  }

  template <class T>
  const T* read_if(const char* name, Shape shape) {
    return has(name) ? read<T>(name, shape) : nullptr;
  }

  template <class T>
  T* write_if(const char* name, Shape shape) const {
    return has(name) ? write<T>(name, shape) : nullptr;
  }

  // Returns the tape that a forward call keeps, or None.
  template <class Args>
  py::object run(const Args& args) {
    const Job job = args;
    const std::unique_ptr<Backend> backend = backend_of(anchor_);
    const Needs needs = backend->needs(job);
    py::object tape = py::none(), workspace = allocate(needs.workspace);
    if (needs.tape && args.work.backward) {
      tape =
          py::reinterpret_borrow<py::object>(checked<uint8_t>("tape", {needs.tape + kLineBytes}));
    } else {
      tape = allocate(needs.tape);
    }
    const BoundJob bound{job, first_line(tape), first_line(workspace)};
    {
      const py::gil_scoped_release release;
      run_or_throw(*backend, {bound});
    }
    if (recording) recording->add(bound, py::make_tuple(arguments_, tape, copies_));
    return tape;
  }

  [[noreturn]] static void refuse(const std::string& name, const std::string& rule) {
    throw std::runtime_error(name + " must " + rule);
  }

 private:
  static std::string spell(py::handle shape) { return py::str(py::list(py::iter(shape))); }

  static bool is_contiguous(py::handle tensor) {
    return result_of(tensor, host().is_contiguous).ptr() == Py_True;
  }

  template <class T>
  static T* address(py::handle tensor) {
    return reinterpret_cast<T*>(integer(result_of(tensor, host().data_ptr)));
  }

  static uint8_t* first_line(py::handle tensor) {
    if (tensor.is_none()) return nullptr;
    return reinterpret_cast<uint8_t*>(
        round_up(reinterpret_cast<int64_t>(address<uint8_t>(tensor)), kLineBytes));
  }

  py::object allocate(int64_t bytes) const {
    return bytes ? host().allocate(anchor_, bytes + kLineBytes) : py::none();
  }

  template <class T>
  py::handle checked(const char* name, Shape shape) const {
    const py::handle dtype = std::is_same_v<T, float>     ? host().float32
                             : std::is_same_v<T, int64_t> ? host().int64
                             : std::is_same_v<T, int32_t> ? host().int32
                                                          : host().uint8;
    return checked(name, shape, dtype);
  }

  py::handle checked(const char* name, Shape shape, py::handle dtype) const {
    const py::handle tensor = find(name);
    if (const py::object found = attribute(tensor, host().dtype); !found.is(dtype)) {
      refuse(name, "be " + std::string(py::str(dtype)) + ", not " + std::string(py::str(found)));
    }
    if (device_ == kNone ? attribute(tensor, host().is_cpu).ptr() != Py_True
                         : integer(result_of(tensor, host().get_device)) != device_) {
      refuse(name, "be on the same device as the other arguments");
    }
    const py::tuple sizes = attribute(tensor, host().shape);
    bool same = sizes.size() == shape.size();
    for (size_t i = 0; same && i < shape.size(); ++i) {
      same = integer(PyTuple_GET_ITEM(sizes.ptr(), i)) == shape.begin()[i];
    }
    if (same) return tensor;
    py::list wanted;
    for (const int64_t size : shape) wanted.append(size);
    refuse(name, "have shape " + spell(wanted) + ", not " + spell(sizes));
  }

  const py::handle arguments_, anchor_;

 public:
  const int runs;

 private:
  const int device_;
  py::list copies_;
};

}  // namespace repro::bindings

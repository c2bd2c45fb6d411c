// A call on a layer: `weights` [R, size], whose `places` give each name's offset and shape.
#pragma once

#include <algorithm>

#include "bindings/call.h"
#include "common/cells.h"

namespace repro::bindings {

// Parts are large enough to repay their own copy of the gradient, and few enough to keep those
// copies small. A run of the usual sizes is one part. With `sharers`, each of that many threads
// gets one if the batch allows.
inline Work cut(int runs, int64_t batch, int64_t products_each, bool rounded, bool taped,
                bool backward, int64_t sharers) {
  constexpr int64_t kPartProducts = 1 << 26, kSmallest = 64, kLargest = 512, kMostTaped = 32;
  in_range(batch, "the batch size", 1, kMaxBatch);
  int64_t parts = groups_of(batch, std::clamp(kPartProducts / products_each, kSmallest, kLargest));
  while (parts & (parts - 1)) ++parts;  // as cores tend to come
  parts = greater(parts, lesser(sharers, batch / kSmallest));
  if (taped) parts = lesser(parts, kMostTaped);
  return {runs, int(batch), int(groups_of(batch, parts)), rounded, taped, backward};
}

class LayerCall : public Call {
 public:
  explicit LayerCall(const py::kwargs& arguments)
      : Call(arguments, "weights", 2),
        backward(has("d_weights")),
        size_(size("weights", 2, 1)),
        places_(py::reinterpret_borrow<py::object>(find("places"))) {}

  const bool backward;

  Weights weights() {
    return {read<float>("weights", {runs, size_}), write_if<float>("d_weights", {runs, size_}),
            size_};
  }

  Work work(int64_t batch, int64_t products_each, bool taped = false) const {
    taped = taped || backward || flag("taped");
    return cut(runs, batch, products_each, flag("rounded"), taped, backward,
               has("sharers") ? number("sharers") : 0);
  }

  struct Place {
    int64_t offset, rows, columns;  // a vector is one row
  };

  // Its offset is kNone if the layer has no such weight.
  Place place(const char* name) const {
    PyObject* entry = PyDict_GetItemString(places_.ptr(), name);
    if (!entry) return {kNone, 0, 0};
    const py::tuple numbers = py::reinterpret_borrow<py::object>(entry);
    const Place found{integer(numbers[0]), in_range(integer(numbers[1]), name, 1, kMaxWidth),
                      in_range(integer(numbers[2]), name, 1, kMaxWidth)};
    if (found.offset < 0 || found.offset > size_ - found.rows * found.columns) {
      refuse(name, "lie within the weights");
    }
    return found;
  }

  int64_t vector(const char* name, int64_t length) const {
    const Place found = place(name);
    require(found.rows == 1 && found.columns == length, name);
    return found.offset;
  }

  AffineShape affine(const char* weight, const char* bias = nullptr) const {
    const Place found = place(weight);
    return {int(found.rows), int(found.columns), found.offset,
            bias && found.rows ? vector(bias, found.columns) : kNone};
  }

  // A sender's embedding has one row more than its alphabet, for the start.
  RecurrenceShape recurrence(int64_t max_len, bool has_start) const {
    const Place embedding = place("embedding");
    const AffineShape recurrent = affine("w_hh", "b_hh");
    const RecurrenceShape s{
        CellKind(in_range(number("cell"), "cell", 0, int(CellKind::kRnn))),
        in_range(max_len, "max_len", 1, kMaxLength),
        in_range(recurrent.inputs, "the hidden size", 1, kMaxHidden),
        in_range(embedding.rows - has_start, "the alphabet size", 1, kMaxAlphabet),
        int(embedding.rows),
        embedding.offset,
        affine("input.weight", "input.bias"),
        recurrent,
        has("mixtures") || has("d_mixtures")};
    const int gates = sizes_of(s.cell).gates * s.hidden;
    require(s.input.inputs == embedding.columns && s.input.outputs == gates, "input.weight");
    require(recurrent.outputs == gates, "w_hh");
    return s;
  }

  static void require(bool fits, const char* name) {
    if (!fits) refuse(name, "fit the layer's other sizes");
  }

 private:
  const int64_t size_;
  const py::dict places_;
};

}  // namespace repro::bindings

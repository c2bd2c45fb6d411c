// The binding of one step of a wide cell.
#pragma once

#include "bindings/ops.h"

namespace repro::bindings {

inline py::object step(const py::kwargs& arguments) {
  constexpr int kPartValues = 1024;  // of states; small parts, as each waits on memory
  Call c(arguments, "h", 4);
  StepArgs a{};
  const int64_t R = c.runs, B = in_range(c.size("h", 4, 2), "the batch size", 1, kMaxBatch);
  const int64_t T = a.steps = in_range(c.size("h", 4, 1) - 1, "max_len", 1, kMaxLength);
  const int64_t H = a.hidden = in_range(c.size("h", 4, 3), "the hidden size", 1, kMaxHidden);
  a.cell = static_cast<CellKind>(in_range(c.number("cell"), "the cell", 0, 2));
  const CellSizes cell = sizes_of(a.cell);
  const int64_t G = cell.gates * H;
  a.work = in_parts(R, B, groups_of(kPartValues, H), c.has("d_states"));
  a.work.rounded = c.flag("rounded");
  const int64_t bytes = a.work.rounded ? 2 : 4;
  a.step = in_range(c.number("step"), "the step", 0, T - a.work.backward);
  a.padded_hidden = round_up(H, kLineFloats), a.padded_gates = round_up(G, kLineFloats);
  a.h = c.write<float>("h", {R, T + 1, B, H});
  if (cell.has_c) a.c = c.write<float>("c", {R, T + 1, B, H});
  if (a.work.backward || c.has("kept")) a.kept = c.write<float>("kept", {R, T, B, cell.kept * H});
  if (a.work.backward) {
    a.product_width = a.padded_hidden;
    a.product = c.read_if<float>("product", {R, B, a.product_width});
    a.d_states = c.read<float>("d_states", {R, T, B, H});
    a.d_h = c.write<float>("d_h", {R, B, H}), a.d_c = c.write<float>("d_c", {R, B, H});
    a.d_sums = c.write<uint8_t>("d_sums", {R, T, B, a.padded_gates * bytes});
    a.d_fed = c.write<uint8_t>("d_fed", {R, T, B, a.padded_gates * bytes});
    return c.run(a);
  }
  if (c.has("out_bias")) {
    a.alphabet = in_range(c.size("out_bias", 2, 1), "the alphabet", 1, kMaxAlphabet);
    a.out_bias = c.read<float>("out_bias", {R, a.alphabet});
    a.uniforms = c.read_if<float>("uniforms", {R, B, T});
    a.never_end = c.flag("never_end");
  }
  a.symbols = in_range(c.size("table", 3, 1), "the table's rows", 1, kMaxAlphabet + 1);
  a.product_width = a.padded_gates + round_up(a.alphabet, kLineFloats);
  a.product = c.read<float>("product", {R, B, a.product_width});
  a.table = c.read<float>("table", {R, a.symbols, G}), a.bias = c.read<float>("bias", {R, G});
  a.fed = c.write<int64_t>("fed", {R, T + 1, B});
  a.operands = c.write<uint8_t>("operands", {R, T + 1, B, a.padded_hidden * bytes});
  return c.run(a);
}

}  // namespace repro::bindings

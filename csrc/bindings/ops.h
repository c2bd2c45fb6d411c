// Each op's arguments, whose shapes common/args.h documents. A call that is given gradients to
// fill is the backward pass of the same op.
#pragma once

#include <cmath>

#include "bindings/layer.h"
#include "common/philox.h"

namespace repro::bindings {

inline Work in_parts(int runs, int batch, int part_size, bool backward = false) {
  return {runs, batch, int(lesser(batch, part_size)), false, false, backward};
}

inline py::object uniform(const py::kwargs& arguments) {
  Call c(arguments, "keys", 2);
  const int64_t count = in_range(c.size("out", 2, 1), "count", 1, INT32_MAX);
  return c.run(UniformArgs{in_parts(c.runs, groups_of(count, kPhiloxWords), 1 << 12), count,
                           c.number("purpose"), c.read<int64_t>("keys", {c.runs, 2}),
                           c.read<int64_t>("step", {}), c.write<float>("out", {c.runs, count})});
}

inline py::object sample_episodes(const py::kwargs& arguments) {
  constexpr int kMaxDistractors = 1023, kMaxCategories = 4096;
  Call c(arguments, "keys", 2);
  const int R = c.runs, B = in_range(c.size("pictures", 3, 1), "the batch size", 1, kMaxBatch);
  const int K =
      in_range(c.size("pictures", 3, 2) - 2, "the number of distractors", 1, kMaxDistractors);
  const int C = in_range(c.size("members", 3, 1), "the number of categories", 2, kMaxCategories);
  const int M = in_range(c.size("members", 3, 2), "the largest category's size", 1, 1 << 24);
  return c.run(EpisodeArgs{
      in_parts(R, B, 1 << 10), K, C, M, c.number("purpose"), c.read<int64_t>("keys", {R, 2}),
      c.read<int64_t>("step", {}), c.read<float>("target_weights", {R, C}),
      c.read<float>("distractor_weights", {R, C, C}), c.read<int32_t>("members", {R, C, M}),
      c.read<int32_t>("sizes", {R, C}), c.write<int64_t>("categories", {R, B, 1 + K}),
      c.write<int64_t>("pictures", {R, B, 2 + K})});
}

inline py::object linear(const py::kwargs& arguments) {
  LayerCall c(arguments);
  const AffineShape s = c.affine("weight", "bias");
  c.require(s.outputs > 0, "weight");
  const int64_t R = c.runs, B = c.size("x", 3, 1);
  return c.run(LinearArgs{c.work(B, int64_t{s.inputs} * s.outputs), c.weights(), s,
                          c.read<float>("x", {R, B, s.inputs}),
                          c.backward ? c.read<float>("d_y", {R, B, s.outputs}) : nullptr,
                          c.backward ? nullptr : c.write<float>("y", {R, B, s.outputs}),
                          c.write_if<float>("d_x", {R, B, s.inputs})});
}

inline py::object encode(const py::kwargs& arguments) {
  constexpr int kMostPatchBits = 10;
  LayerCall c(arguments);
  EncodeArgs a{};
  a.patch = c.affine("patch.weight", "patch.bias"), a.block = c.affine("block");
  a.out = c.affine("out");
  a.scale = c.vector("norm.scale", a.block.outputs),
  a.shift = c.vector("norm.shift", a.block.outputs);
  c.require(a.patch.inputs == kPatchBytes, "patch.weight");
  c.require(a.block.inputs == kPatchesPerBlock * a.patch.outputs, "block");
  const int64_t R = c.runs, B = c.size("pictures", 2, 1), blocks = a.out.inputs / a.block.outputs;
  const int64_t patches = blocks * kPatchesPerBlock;
  while (a.patch_bits < kMostPatchBits && 1 << a.patch_bits < patches) ++a.patch_bits;
  c.require(patches == 1 << a.patch_bits && blocks * a.block.outputs == a.out.inputs, "out");
  a.training = c.backward || c.flag("training");
  a.squashed = c.flag("squashed");
  // In training the tape carries a part from one phase to the next.
  a.work = c.work(B, patches * a.patch.outputs * (kPatchBytes + a.block.outputs) * 4, a.training);
  a.weights = c.weights();
  a.picture_count = in_range(c.size("pixels", 2, 0), "the number of pictures", 1, INT32_MAX);
  a.pixels = c.read<uint8_t>("pixels", {a.picture_count, patches * kPatchBytes});
  a.pictures = c.read<int64_t>("pictures", {R, B});
  if (c.backward) {
    if (a.squashed) a.given_codes = c.read<float>("codes", {R, B, a.out.outputs});
    a.d_codes = c.read<float>("d_codes", {R, B, a.out.outputs});
  } else {
    a.moments = c.write<float>("moments", {R, 2, a.block.outputs});
    a.codes = c.write<float>("codes", {R, B, a.out.outputs});
  }
  return c.run(a);
}

inline int64_t products_of(const RecurrenceShape& s) {
  return int64_t{s.max_len} * s.hidden * s.recurrent.outputs;
}

inline py::object send(const py::kwargs& arguments) {
  LayerCall c(arguments);
  SendArgs a{};
  a.recurrence = c.recurrence(c.number("max_len"), true);
  const int64_t R = c.runs, B = c.size("inputs", 3, 1), T = a.recurrence.max_len;
  const int64_t H = a.recurrence.hidden, V = a.recurrence.alphabet;
  const bool has_c = sizes_of(a.recurrence.cell).has_c;
  a.work = c.work(B, products_of(a.recurrence));
  a.weights = c.weights();
  a.to_h = c.affine("to_h.weight", "to_h.bias"), a.to_c = c.affine("to_c.weight", "to_c.bias");
  a.out = c.affine("out.weight", "out.bias");
  c.require(a.out.inputs == H && a.out.outputs == V, "out.weight");
  c.require(!a.to_h.outputs || a.to_h.outputs == H, "to_h.weight");
  c.require(!a.to_c.outputs || (has_c && a.to_c.outputs == H && a.to_c.inputs == a.to_h.inputs),
            "to_c.weight");
  a.force_end = c.flag("force_end"), a.never_end = c.flag("never_end");
  a.by_step = c.flag("by_step");
  if (c.has("values")) {
    a.attributes = c.attributes(a.to_h.inputs);
    a.objects = c.read<int64_t>("inputs", {R, B, a.attributes.count});
  } else {
    a.width = a.to_h.outputs ? a.to_h.inputs : has_c && c.size("inputs", 3, 2) == 2 * H ? 2 * H : H;
    a.x = c.read<float>("inputs", {R, B, a.width});
  }
  const Shape each_message{R, B}, each_step{R, B, T}, sums = a.by_step ? each_step : each_message;
  a.d_x = c.write_if<float>("d_inputs", {R, B, a.width});
  if (a.recurrence.mixed) {
    a.temperature = c.read<float>("temperature", {R, 1});
    if (c.backward) {
      a.d_mixtures = c.read<float>("d_mixtures", {R, B, T, V});
    } else {
      a.uniforms = c.read<float>("uniforms", {R, B, T, V}), a.hard = c.flag("hard");
      a.mixtures = c.write<float>("mixtures", {R, B, T, V});
    }
  } else if (c.backward) {
    a.d_log_prob = c.read_if<float>("d_log_prob", sums);
    a.d_entropy = c.read_if<float>("d_entropy", sums);
    a.d_policy = c.read_if<float>("d_policy", {R, B, T, V});
  } else {
    a.uniforms = c.read_if<float>("uniforms", {R, B, T});
    a.given = c.read_if<int64_t>("given", {R, B, T});
    a.symbols = c.write<int64_t>("symbols", {R, B, T}),
    a.lengths = c.write<int64_t>("lengths", {R, B});
    a.log_prob = c.write<float>("log_prob", sums), a.entropy = c.write<float>("entropy", sums);
    a.policy = c.write_if<float>("policy", {R, B, T, V});
  }
  return c.run(a);
}

inline py::object receive(const py::kwargs& arguments) {
  LayerCall c(arguments);
  ReceiveArgs a{};
  const bool mixed = c.has("mixtures");
  const auto size = [&](int axis) {
    return c.size(mixed ? "mixtures" : "symbols", 3 + mixed, axis);
  };
  a.recurrence = c.recurrence(size(2), false);
  const int64_t R = c.runs, B = size(1), V = a.recurrence.alphabet;
  const int64_t T = a.recurrence.max_len, H = a.recurrence.hidden;
  a.work = c.work(B, products_of(a.recurrence));
  a.weights = c.weights();
  a.every_position = c.flag("every_position") && !c.has("candidates");
  if (a.recurrence.mixed) {
    a.mixtures = c.read<float>("mixtures", {R, B, T, V});
    a.d_mixtures = c.write_if<float>("d_mixtures", {R, B, T, V});
  } else {
    a.symbols = c.read<int64_t>("symbols", {R, B, T});
    a.lengths = c.read<int64_t>("lengths", {R, B});
  }
  const Shape whole{R, B, H * (1 + sizes_of(a.recurrence.cell).has_c)};
  a.first = c.read_if<float>("first", whole), a.d_last = c.read_if<float>("d_last", whole);
  a.last = c.write_if<float>("last", whole);
  if (a.first) a.d_first = c.write_if<float>("d_first", whole);
  const auto result = [&](Shape shape) {
    c.backward ? void(a.d_result = c.read<float>("d_result", shape))
               : void(a.result = c.write<float>("result", shape));
  };
  if (c.has("targets")) {
    a.out = c.affine("out.weight", "out.bias");
    c.require(a.out.inputs == H, "out.weight");
    a.attributes = c.attributes(a.out.outputs);
    const Shape each{R, B, a.attributes.count};
    a.targets = c.read<int64_t>("targets", each);
    if (c.backward) {
      a.d_cross_entropy = c.read_if<float>("d_cross_entropy", each);
      a.d_entropy = c.read_if<float>("d_entropy", each);
    } else {
      a.cross_entropy = c.write<float>("cross_entropy", each);
      a.entropy = c.write<float>("entropy", each), a.choice = c.write<int64_t>("choice", each);
    }
  } else if (c.has("candidates")) {
    const int64_t K =
        in_range(c.size("candidates", 4, 2), "the number of candidates", 1, kMaxWidth);
    a.candidate_count = K;
    a.candidates = c.read<float>("candidates", {R, B, K, H});
    a.d_candidates = c.write_if<float>("d_candidates", {R, B, K, H});
    result({R, B, K});
  } else {
    a.every_position ? result({R, B, T, H}) : result({R, B, H});
  }
  return c.run(a);
}

inline py::object choose(const py::kwargs& arguments) {
  Call c(arguments, "policy", 3);
  ChooseArgs a{};
  const int64_t R = c.runs, B = in_range(c.size("policy", 3, 1), "the batch size", 1, kMaxBatch);
  const int64_t V = in_range(c.size("policy", 3, 2), "the options", 1, kMaxWidth);
  a.attributes = c.attributes(V);
  const int64_t A = a.attributes.count;
  a.work = in_parts(R, B, 1 << 8, c.has("d_logits"));
  a.policy = c.write<float>("policy", {R, B, V}), a.entropy = c.write<float>("entropy", {R, A, B});
  if (a.work.backward) {
    a.d_policy = c.read_if<float>("d_policy", {R, B, V});
    a.d_entropy = c.read_if<float>("d_entropy", {R, A, B});
    a.d_logits = c.write<float>("d_logits", {R, B, V});
  } else {
    a.draws = in_range(c.size("symbols", 3, 2) / A, "the draws", 1, kMaxWidth);
    a.logits = c.read<float>("logits", {R, B, V});
    a.uniforms = c.read_if<float>("uniforms", {R, B, A * a.draws});
    a.symbols = c.write<int64_t>("symbols", {R, B, A * a.draws});
  }
  return c.run(a);
}

inline py::object update(const py::kwargs& arguments) {
  Call c(arguments, "weights", 2);
  const int R = c.runs, N = in_range(c.size("gradient", 2, 1), "the weights' size", 1, INT32_MAX);
  const int64_t* member = c.read_if<int64_t>("member", {R, 1});
  const int M = member ? in_range(c.size("step", 2, 1), "the population", 1, INT32_MAX) : 1;
  const Shape all{R, int64_t{M} * N};
  return c.run(UpdateArgs{in_parts(R, N, 1 << 16), M, member,
                          member ? c.read<int64_t>("step", {R, M}) : c.read<int64_t>("step", {}),
                          c.read<float>("rate", {R, 1}), c.read<float>("clip", {R, 1}),
                          c.read<float>("gradient", {R, N}), c.write<float>("weights", all),
                          c.write_if<float>("mean", all), c.write<float>("square", all),
                          c.write_if<float>("peak", all)});
}

inline py::object attend(const py::kwargs& arguments) {
  Call c(arguments, "projections", 4);
  const int R = c.runs, B = in_range(c.size("projections", 4, 1), "the batch size", 1, kMaxBatch);
  const int T = in_range(c.size("projections", 4, 2), "max_len", 1, kMaxLength);
  const int H = in_range(c.size("projections", 4, 3) / 3, "the hidden size", 1, kMaxHidden);
  const int Q = in_range(c.number("queries"), "queries", 1, T);
  const int heads = in_range(c.number("heads"), "heads", 1, H);
  if (H % heads) Call::refuse("heads", "divide the hidden size");
  const bool backward = c.has("d_projections");
  const float* x = c.read<float>("projections", {R, B, T, 3 * H});
  float* d = c.write_if<float>("d_projections", {R, B, T, 3 * H});
  return c.run(AttendArgs{in_parts(R, B, 16, backward), T, Q, H, heads, T, 3 * H,
                          1 / std::sqrt(float(H / heads)), x, x + H, x + 2 * H, nullptr,
                          backward ? nullptr : c.write<float>("result", {R, B, Q, H}),
                          backward ? c.read<float>("d_result", {R, B, Q, H}) : nullptr, d,
                          offset_or_null(d, H), offset_or_null(d, 2 * H)});
}

inline py::object consult(const py::kwargs& arguments) {
  Call c(arguments, "memory", 4);
  const int R = c.runs, B = in_range(c.size("memory", 4, 1), "the batch size", 1, kMaxBatch);
  const int T = in_range(c.size("memory", 4, 2), "max_len", 1, kMaxLength);
  const int H = in_range(c.size("memory", 4, 3), "the hidden size", 1, kMaxHidden);
  const int Q = in_range(c.size("queries", 4, 2), "the queries", 1, kMaxLength);
  const bool backward = c.has("d_memory");
  const float* memory = c.read<float>("memory", {R, B, T, H});
  float* d = c.write_if<float>("d_memory", {R, B, T, H});
  return c.run(AttendArgs{in_parts(R, B, 32, backward), T, Q, H, 1, Q, H, 1,
                          c.read<float>("queries", {R, B, Q, H}), memory, memory,
                          c.read<int64_t>("lengths", {R, B}),
                          backward ? nullptr : c.write<float>("result", {R, B, Q, H}),
                          backward ? c.read<float>("d_result", {R, B, Q, H}) : nullptr,
                          backward ? c.write<float>("d_queries", {R, B, Q, H}) : nullptr, d, d});
}

inline py::object distinct(const py::kwargs& arguments) {
  Call c(arguments, "uniforms", 3);
  const int R = c.runs, B = in_range(c.size("uniforms", 3, 1), "the batch size", 1, kMaxBatch);
  const int K = in_range(c.size("uniforms", 3, 2), "the draws", 1, kMaxWidth);
  return c.run(DistinctArgs{in_parts(R, B, 64), K, c.read<float>("uniforms", {R, B, K}),
                            c.read<int64_t>("counts", {R, B}),
                            c.write<int64_t>("numbers", {R, B, K})});
}

inline py::object match(const py::kwargs& arguments) {
  Call c(arguments, "rows", 3);
  const bool backward = c.has("d_queries");
  const int R = c.runs, B = in_range(c.size("rows", 3, 1), "the batch size", 1, kMaxBatch);
  const int K = in_range(c.size("rows", 3, 2), "the number of candidates", 1, kMaxWidth);
  const int Q =
      in_range(c.size(backward ? "d_queries" : "queries", 4, 2), "the queries", 1, kMaxLength);
  const int N = in_range(c.size("table", 2, 0), "the table's rows", 1, INT32_MAX);
  const int F = in_range(c.size("table", 2, 1), "the table's width", 1, kMaxWidth);
  return c.run(MatchArgs{in_parts(R, B, 64, backward), Q, K, F, N, c.read<float>("table", {N, F}),
                         c.read<int64_t>("rows", {R, B, K}),
                         backward ? nullptr : c.read<float>("queries", {R, B, Q, F}),
                         backward ? nullptr : c.write<float>("scores", {R, B, Q, K}),
                         backward ? c.read<float>("d_scores", {R, B, Q, K}) : nullptr,
                         c.write_if<float>("d_queries", {R, B, Q, F})});
}

}  // namespace repro::bindings

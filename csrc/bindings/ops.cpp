// The ops that have both CPU and CUDA kernels. Shapes are documented in common/args.h.
#include "bindings/device.h"

namespace repro::bindings {
namespace {

using MaybeTensor = std::optional<Tensor>;
using TwoTensors = std::tuple<Tensor, Tensor>;
using SixTensors = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor>;

float* floats(const Tensor& tensor) { return Call::data<float>(tensor); }
int64_t* integers(const Tensor& tensor) { return Call::data<int64_t>(tensor); }

Tensor uniform(Tensor keys, Tensor step, int64_t purpose, int64_t count) {
  Call call(keys, "keys", 2);
  const OnDevice device(keys);
  const Tensor out = call.empty<float>({call.runs, in_range(count, "count", 1, INT32_MAX)});
  device->uniform({call.runs, count, purpose, call.read<int64_t>(keys, "keys", {call.runs, 2}),
                   call.read<int64_t>(step, "step", {}), floats(out)});
  return out;
}

TwoTensors sample_episodes(Tensor keys, Tensor step, int64_t purpose, Tensor target_weights,
                           Tensor distractor_weights, Tensor members, Tensor sizes, int64_t batch,
                           int64_t distractors) {
  constexpr int kMaxDistractors = 1023;
  Call call(keys, "keys", 2);
  const OnDevice device(keys);
  const int R = call.runs, B = in_range(batch, "the batch size", 1, kMaxBatch);
  const int K = in_range(distractors, "the number of distractors", 1, kMaxDistractors);
  const Tensor categories = call.empty<int64_t>({R, B, 1 + K});
  const Tensor pictures = call.empty<int64_t>({R, B, 2 + K});
  device->sample_episodes({R, B, K, purpose, call.read<int64_t>(keys, "keys", {R, 2}),
                           call.read<int64_t>(step, "step", {}),
                           call.population(target_weights, distractor_weights, members, sizes),
                           integers(categories), integers(pictures)});
  return {categories, pictures};
}

SixTensors speak(Tensor h0, Tensor c0, Tensor table, Tensor w_hh, Tensor w_out, Tensor b_out,
                 MaybeTensor uniforms, MaybeTensor given, int64_t max_len, bool force_end,
                 bool keep_logits, bool keep_tape) {
  Call call(h0, "h0", 3);
  const OnDevice device(h0);
  const LstmShape s = lstm_shape(h0.size(1), max_len, h0.size(2), size_of(b_out, "b_out", 2, 1));
  const int R = call.runs, B = s.batch, T = s.max_len, H = s.hidden, V = s.alphabet;
  const Tensor symbols = call.empty<int64_t>({R, B, T}), lengths = call.empty<int64_t>({R, B});
  const Tensor log_prob = call.empty<float>({R, B}), entropy = call.empty<float>({R, B});
  const Tensor logits = call.zeros({R, B, keep_logits ? T : 0, V});
  const Tensor tape = call.tape(keep_tape ? Tape::size(s, true) : 0);
  const Speech speech{call.read<float>(uniforms, "uniforms", {R, B, T}),
                      call.read<int64_t>(given, "given", {R, B, T}),
                      force_end,
                      integers(symbols),
                      integers(lengths),
                      floats(log_prob),
                      floats(entropy),
                      floats(logits)};
  device->speak({R, s, call.read<float>(h0, "h0", {R, B, H}), call.read<float>(c0, "c0", {R, B, H}),
                 call.read<float>(table, "table", {R, V + 1, 4 * H}),
                 call.read<float>(w_hh, "w_hh", {R, H, 4 * H}),
                 call.read<float>(w_out, "w_out", {R, H, V}),
                 call.read<float>(b_out, "b_out", {R, V}), speech, Call::data<uint8_t>(tape)});
  return {log_prob, entropy, logits, symbols, lengths, tape};
}

SixTensors speak_backward(Tensor tape, Tensor w_hh, Tensor w_out, Tensor d_log_prob,
                          Tensor d_entropy, MaybeTensor d_logits, int64_t max_len) {
  Call call(w_out, "w_out", 3);
  const OnDevice device(w_out);
  const LstmShape s =
      lstm_shape(size_of(d_log_prob, "d_log_prob", 2, 1), max_len, w_out.size(1), w_out.size(2));
  const int R = call.runs, B = s.batch, T = s.max_len, H = s.hidden, V = s.alphabet;
  const Tensor d_h0 = call.empty<float>({R, B, H}), d_c0 = call.empty<float>({R, B, H});
  const Tensor d_table = call.empty<float>({R, V + 1, 4 * H});
  const Tensor d_w_hh = call.empty<float>({R, H, 4 * H});
  const Tensor d_w_out = call.empty<float>({R, H, V}), d_b_out = call.empty<float>({R, V});
  const Tensor workspace = call.empty<float>({device->needs_workspace() ? R : 0, T, B, 4 * H + V});
  device->speak_backward(
      {R, s, call.read<uint8_t>(tape, "tape", {R, Tape::size(s, true)}),
       call.read<float>(w_hh, "w_hh", {R, H, 4 * H}), call.read<float>(w_out, "w_out", {R, H, V}),
       call.read<float>(d_log_prob, "d_log_prob", {R, B}),
       call.read<float>(d_entropy, "d_entropy", {R, B}),
       call.read<float>(d_logits, "d_logits", {R, B, T, V}), floats(d_h0), floats(d_c0),
       floats(d_table), floats(d_w_hh), floats(d_w_out), floats(d_b_out), floats(workspace)});
  return {d_h0, d_c0, d_table, d_w_hh, d_w_out, d_b_out};
}

TwoTensors listen(Tensor symbols, Tensor lengths, Tensor table, Tensor w_hh, bool every_state,
                  bool keep_tape) {
  Call call(symbols, "symbols", 3);
  const OnDevice device(symbols);
  const LstmShape s = lstm_shape(symbols.size(1), symbols.size(2), size_of(w_hh, "w_hh", 3, 1),
                                 size_of(table, "table", 3, 1));
  const int R = call.runs, B = s.batch, T = s.max_len, H = s.hidden, V = s.alphabet;
  const Tensor states = every_state ? call.zeros({R, B, T, H}) : call.empty<float>({R, B, H});
  const Tensor tape = call.tape(keep_tape ? Tape::size(s, false) : 0);
  device->listen({R, s, every_state, call.read<int64_t>(symbols, "symbols", {R, B, T}),
                  call.read<int64_t>(lengths, "lengths", {R, B}),
                  call.read<float>(table, "table", {R, V, 4 * H}),
                  call.read<float>(w_hh, "w_hh", {R, H, 4 * H}), floats(states),
                  Call::data<uint8_t>(tape)});
  return {states, tape};
}

TwoTensors listen_backward(Tensor tape, Tensor w_hh, Tensor d_states, int64_t max_len,
                           int64_t alphabet) {
  Call call(w_hh, "w_hh", 3);
  const OnDevice device(w_hh);
  const bool every_state = d_states.dim() == 4;
  const int64_t batch = size_of(d_states, "d_states", every_state ? 4 : 3, 1);
  const LstmShape s = lstm_shape(batch, max_len, w_hh.size(1), alphabet);
  const int R = call.runs, B = s.batch, T = s.max_len, H = s.hidden, V = s.alphabet;
  const Tensor d_table = call.empty<float>({R, V, 4 * H});
  const Tensor d_w_hh = call.empty<float>({R, H, 4 * H});
  const Tensor workspace = call.empty<float>({device->needs_workspace() ? R : 0, T, B, 4 * H});
  device->listen_backward(
      {R, s, every_state, call.read<uint8_t>(tape, "tape", {R, Tape::size(s, false)}),
       call.read<float>(w_hh, "w_hh", {R, H, 4 * H}),
       call.read<float>(d_states, "d_states", every_state ? Shape{R, B, T, H} : Shape{R, B, H}),
       floats(d_table), floats(d_w_hh), floats(workspace)});
  return {d_table, d_w_hh};
}

void check_faults(Tensor on) { OnDevice(on)->check_faults(); }

template <class Library>
void implement(Library& m) {
  m.impl("uniform", TORCH_BOX(&uniform));
  m.impl("sample_episodes", TORCH_BOX(&sample_episodes));
  m.impl("speak", TORCH_BOX(&speak));
  m.impl("speak_backward", TORCH_BOX(&speak_backward));
  m.impl("listen", TORCH_BOX(&listen));
  m.impl("listen_backward", TORCH_BOX(&listen_backward));
  m.impl("check_faults", TORCH_BOX(&check_faults));
}

}  // namespace

STABLE_TORCH_LIBRARY_FRAGMENT(repro, m) {
  m.def("uniform(Tensor keys, Tensor step, int purpose, int count) -> Tensor");
  m.def(
      "sample_episodes(Tensor keys, Tensor step, int purpose, Tensor target_weights, "
      "Tensor distractor_weights, Tensor members, Tensor sizes, int batch, int distractors) "
      "-> (Tensor, Tensor)");
  m.def(
      "speak(Tensor h0, Tensor c0, Tensor table, Tensor w_hh, Tensor w_out, Tensor b_out, "
      "Tensor? uniforms, Tensor? given, int max_len, bool force_end, bool keep_logits, "
      "bool keep_tape) -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)");
  m.def(
      "speak_backward(Tensor tape, Tensor w_hh, Tensor w_out, Tensor d_log_prob, "
      "Tensor d_entropy, Tensor? d_logits, int max_len) "
      "-> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)");
  m.def(
      "listen(Tensor symbols, Tensor lengths, Tensor table, Tensor w_hh, bool every_state, "
      "bool keep_tape) -> (Tensor, Tensor)");
  m.def(
      "listen_backward(Tensor tape, Tensor w_hh, Tensor d_states, int max_len, int alphabet) "
      "-> (Tensor, Tensor)");
  m.def("check_faults(Tensor on) -> ()");
}

STABLE_TORCH_LIBRARY_IMPL(repro, CPU, m) { implement(m); }
STABLE_TORCH_LIBRARY_IMPL(repro, CUDA, m) { implement(m); }

}  // namespace repro::bindings

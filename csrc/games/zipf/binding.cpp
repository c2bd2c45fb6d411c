// The Zipf game's CPU-only op. Shapes are documented in args.h.
#include "bindings/checks.h"
#include "games/zipf/args.h"

namespace repro::bindings {
namespace {

Tensor train_zipf(Tensor weights, Tensor mean, Tensor square, Tensor total_cost, Tensor keys,
                  Tensor cumulative, Tensor choices, int64_t batch, int64_t max_len,
                  int64_t alphabet, int64_t speaker_hidden, int64_t listener_hidden,
                  int64_t speaker_embedding, int64_t listener_embedding, bool impatient,
                  int64_t first_step, int64_t steps) {
  constexpr int64_t kChoices = sizeof(cpu::ZipfChoices) / sizeof(float);
  constexpr int64_t kLogged = sizeof(cpu::ZipfLog) / sizeof(float);
  constexpr int kMaxInputs = 1 << 16;
  Call call(weights, "weights", 2);
  const int64_t R = call.runs;
  cpu::ZipfArgs a{};
  a.speaker = lstm_shape(batch, max_len, speaker_hidden, alphabet);
  a.listener = lstm_shape(batch, max_len, listener_hidden, alphabet);
  in_range(max_len, "max_len", 2, kMaxLength);
  a.inputs = in_range(size_of(cumulative, "cumulative", 2, 1), "the inputs' count", 1, kMaxInputs);
  a.speaker_embedding = in_range(speaker_embedding, "speaker_embedding", 1, kMaxHidden);
  a.listener_embedding = in_range(listener_embedding, "listener_embedding", 1, kMaxHidden);
  a.impatient = impatient;
  a.first_step = in_range(first_step, "first_step", 0, INT32_MAX);
  a.steps = in_range(steps, "steps", 1, INT32_MAX);
  a.keys = call.read<int64_t>(keys, "keys", {R, 2});
  a.cumulative = call.read<float>(cumulative, "cumulative", {R, a.inputs});
  a.choices = reinterpret_cast<const cpu::ZipfChoices*>(
      call.read<float>(choices, "choices", {R, kChoices}));
  a.weights = call.change<float>(weights, "weights", {R, a.weight_count()});
  a.mean = call.change<float>(mean, "mean", {R, a.weight_count()});
  a.square = call.change<float>(square, "square", {R, a.weight_count()});
  a.total_cost = call.change<double>(total_cost, "total_cost", {R});
  const Tensor log = call.empty<float>({R, steps, kLogged});
  a.log = Call::data<cpu::ZipfLog>(log);
  for_each_run(R, [&](int64_t run) { cpu::zipf_kernels().train(a, run); });
  return log;
}

}  // namespace

STABLE_TORCH_LIBRARY_FRAGMENT(repro, m) {
  m.def(
      "train_zipf(Tensor(a!) weights, Tensor(b!) mean, Tensor(c!) square, Tensor(d!) total_cost, "
      "Tensor keys, Tensor cumulative, Tensor choices, int batch, int max_len, int alphabet, "
      "int speaker_hidden, int listener_hidden, int speaker_embedding, int listener_embedding, "
      "bool impatient, int first_step, int steps) -> Tensor");
}

STABLE_TORCH_LIBRARY_IMPL(repro, CPU, m) { m.impl("train_zipf", TORCH_BOX(&train_zipf)); }

}  // namespace repro::bindings

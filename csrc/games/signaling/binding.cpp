// The signaling game's CPU-only ops. Shapes are documented in args.h.
#include "bindings/checks.h"
#include "games/signaling/args.h"

namespace repro::bindings {
namespace {

int channels(int64_t count) {
  require(count % kLineFloats == 0, "the encoder's channels must be multiples of 16");
  return in_range(count, "the encoder's channels", kLineFloats, 1024);
}

cpu::EncoderShape encoder_shape(const Tensor& pixels, int64_t patch_channels,
                                int64_t block_channels, int hidden) {
  const int64_t blocks = size_of(pixels, "pixels", 2, 1) / cpu::kPatchesPerBlock / cpu::kPatchBytes;
  return {in_range(blocks, "the number of 8 x 8 blocks", 1, 256), channels(patch_channels),
          channels(block_channels), hidden};
}

template <class Index>
void require_indices(const Index* indices, int64_t count, int64_t limit, const char* of) {
  const auto exists = [=](Index index) { return index >= 0 && index < limit; };
  require(std::all_of(indices, indices + count, exists),
          std::string("the index of ") + of + " is out of range");
}

Tensor encode(Tensor pixels, Tensor pictures, Tensor weights, Tensor moments,
              int64_t patch_channels, int64_t hidden) {
  Call call(pictures, "pictures", 2);
  const cpu::EncoderShape s =
      encoder_shape(pixels, patch_channels, size_of(moments, "moments", 3, 2),
                    in_range(hidden, "the hidden size", 1, kMaxHidden));
  const int64_t R = call.runs, count = pictures.size(1), N = pixels.size(0);
  const Tensor out = call.empty<float>({R, count, hidden});
  const cpu::EncodeArgs a{s,
                          count,
                          call.read<uint8_t>(pixels, "pixels", {N, s.picture_bytes()}),
                          call.read<int64_t>(pictures, "pictures", {R, count}),
                          call.read<float>(weights, "weights", {R, s.weight_count()}),
                          call.read<float>(moments, "moments", {R, 2, s.block_channels}),
                          Call::data<float>(out)};
  require_indices(a.pictures, R * count, N, "a picture");
  for_each_run(R, [&](int64_t run) { cpu::signaling_kernels().encode(a, run); });
  return out;
}

// `pictures` are pixels, or the frozen encoders' outputs.
Tensor train_signaling(Tensor weights, Tensor square_avg, Tensor moments, Tensor rewards,
                       Tensor pictures, Tensor pair_of, Tensor keys, Tensor choices,
                       Tensor target_weights, Tensor distractor_weights, Tensor members,
                       Tensor sizes, int64_t batch, int64_t max_len, int64_t hidden,
                       int64_t alphabet, int64_t patch_channels, int64_t first_step,
                       int64_t steps) {
  constexpr int64_t kChoices = sizeof(cpu::Choices) / sizeof(float);
  constexpr int64_t kLogged = sizeof(cpu::StepLog) / sizeof(float);
  Call call(weights, "weights", 2);
  const int64_t R = call.runs;
  cpu::TrainArgs a{};
  a.shape = lstm_shape(batch, max_len, hidden, alphabet);
  a.first_step = in_range(first_step, "first_step", 0, INT32_MAX);
  a.steps = in_range(steps, "steps", 1, INT32_MAX);
  a.window = in_range(size_of(rewards, "rewards", 3, 2), "the baseline's window", 1, INT32_MAX);
  if (pictures.dim() == 4) {
    a.picture_count = pictures.size(2);
    a.encodings =
        call.read<float>(pictures, "pictures", {pictures.size(0), 2, a.picture_count, hidden});
    a.pair_of = call.read<int64_t>(pair_of, "pair_of", {R});
    require_indices(a.pair_of, R, pictures.size(0), "a pair of encoders");
  } else {
    a.encoder = encoder_shape(pictures, patch_channels, size_of(moments, "moments", 4, 3), hidden);
    in_range(2 * batch * a.encoder.blocks, "blocks in a batch", 1, INT32_MAX / 16);
    a.picture_count = pictures.size(0);
    a.pixels =
        call.read<uint8_t>(pictures, "pictures", {a.picture_count, a.encoder.picture_bytes()});
    a.moments = call.change<float>(moments, "moments", {R, 2, 2, a.encoder.block_channels});
  }
  a.keys = call.read<int64_t>(keys, "keys", {R, 2});
  a.population = call.population(target_weights, distractor_weights, members, sizes);
  require_indices(a.population.members, members.numel(), a.picture_count, "a picture");
  a.choices =
      reinterpret_cast<const cpu::Choices*>(call.read<float>(choices, "choices", {R, kChoices}));
  a.weights = call.change<float>(weights, "weights", {R, a.weight_count()});
  a.square_avg = call.change<float>(square_avg, "square_avg", {R, a.weight_count()});
  a.rewards = call.change<float>(rewards, "rewards", {R, 2, a.window});
  const Tensor log = call.empty<float>({R, steps, kLogged});
  a.log = Call::data<cpu::StepLog>(log);
  for_each_run(R, [&](int64_t run) { return cpu::signaling_kernels().train(a, run); });
  return log;
}

}  // namespace

STABLE_TORCH_LIBRARY_FRAGMENT(repro, m) {
  m.def(
      "encode(Tensor pixels, Tensor pictures, Tensor weights, Tensor moments, int patch_channels, "
      "int hidden) -> Tensor");
  m.def(
      "train_signaling(Tensor(a!) weights, Tensor(b!) square_avg, Tensor(c!) moments, "
      "Tensor(d!) rewards, Tensor pictures, Tensor pair_of, Tensor keys, Tensor choices, Tensor "
      "target_weights, "
      "Tensor distractor_weights, Tensor members, Tensor sizes, int batch, int max_len, "
      "int hidden, int alphabet, int patch_channels, int first_step, int steps) -> Tensor");
}

STABLE_TORCH_LIBRARY_IMPL(repro, CPU, m) {
  m.impl("encode", TORCH_BOX(&encode));
  m.impl("train_signaling", TORCH_BOX(&train_signaling));
}

}  // namespace repro::bindings

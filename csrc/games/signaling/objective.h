// The signaling game's loss and its gradient. Its reference is
// repro/games/signaling/objective.py.
#pragma once

#include <cmath>

#include "common/philox.h"
#include "cpu/simd.h"
#include "games/signaling/args.h"

namespace repro::cpu::REPRO_ISA {

// One agent's mean rewards over the last `size` batches, as a ring.
struct RewardWindow {
  float* rewards;
  int size;

  float mean(int64_t step) const {
    float total = 0;
    for (int i = 0; i < size; ++i) total += rewards[i];
    return total / std::max<int64_t>(std::min<int64_t>(step, size), 1);
  }

  void remember(int64_t step, float reward) const { rewards[step % size] = reward; }
};

// [B] each. A margin is the target's score less the distractor's.
struct ObjectiveGradient {
  float *d_log_prob, *d_entropy, *d_margin;
};

inline StepLog objective(const Choices& choices, const LstmShape& s, const Speech& speech,
                         const float* margins, UniformStream pointing, int64_t step,
                         RewardWindow sender, RewardWindow receiver, const ObjectiveGradient& out) {
  const bool confidence = choices.confidence != 0;
  const float share = 1.0f / s.batch;
  const float sender_baseline = choices.baseline * sender.mean(step);
  const float receiver_baseline = choices.baseline * receiver.mean(step);
  StepLog log{};
  float sender_rewards = 0, receiver_rewards = 0;

  for (int b = 0; b < s.batch; ++b) {
    const float margin = margins[b], length = speech.lengths[b];
    const float odds = std::exp(-std::fabs(margin)), log_likelier = -std::log1p(odds);
    const float log_p = log_likelier + std::min(margin, 0.0f);
    const float log_q = log_likelier - std::max(margin, 0.0f);
    const float p = (margin >= 0 ? 1 : odds) / (1 + odds);
    const float q = (margin >= 0 ? odds : 1) / (1 + odds);

    const bool sender_wins = pointing.at(2 * b) < p;
    const bool receiver_wins = choices.shared_reward ? sender_wins : pointing.at(2 * b + 1) < p;
    const bool picks_target = receiver_wins || (confidence && !choices.confidence_of_choice);
    const float sender_reward = (confidence ? p : sender_wins) -
                                choices.cap_cost * (length >= s.max_len) -
                                (1 - 1 / (1 + choices.length_cost * length));
    const float receiver_reward = confidence ? p : receiver_wins;
    const float receiver_advantage = receiver_reward - receiver_baseline;

    out.d_log_prob[b] = -share * (sender_reward - sender_baseline);
    out.d_entropy[b] = -share * choices.sender_entropy / (choices.summed_entropy ? 1 : length);
    out.d_margin[b] = share * (choices.receiver_entropy * p * q * margin -
                               receiver_advantage * (picks_target ? q : -p));

    log.loss += out.d_log_prob[b] * speech.log_prob[b] + out.d_entropy[b] * speech.entropy[b] -
                share * receiver_advantage * (picks_target ? log_p : log_q) +
                share * choices.receiver_entropy * (p * log_p + q * log_q);
    log.ce += share * p;
    log.length += share * length;
    log.entropy += share * speech.entropy[b] / length;
    sender_rewards += sender_reward;
    receiver_rewards += receiver_reward;
  }
  sender.remember(step, sender_rewards / s.batch);
  receiver.remember(step, receiver_rewards / s.batch);
  return log;
}

}  // namespace repro::cpu::REPRO_ISA

"""REINFORCE with the paper's design choices: its equations 1, 5 and 6."""

from typing import Any

import torch
from torch import Tensor

from repro.agents import Baseline, Chosen, Message, Part


class Objective(Part):
    """Each choice is a value for each run, so that the design's cells train together."""

    def __init__(self, s: Any) -> None:
        super().__init__()
        self.sender_baseline = Baseline(s.baseline_window)
        self.receiver_baseline = Baseline(s.baseline_window)
        self.has_baseline, self.confidence, self.shared = s.baseline, s.confidence, s.shared_reward
        self.summed_entropy = s.summed_entropy
        self.sender_entropy = s.sender_entropy * s.entropy
        self.receiver_entropy = s.receiver_entropy * s.entropy
        self.follows_choice = ~s.confidence | s.confidence_of_choice  # else, the target
        length = torch.arange(s.max_len + 1)
        self.costs = s.cap_cost * (length == s.max_len) + 1 - 1 / (1 + s.length_cost * length)

    def forward(self, message: Message, pointing: Chosen) -> dict[str, Tensor]:
        """The receiver has pointed twice, once for each agent's reward. The target is 0."""
        p_target = pointing.policy.detach()[..., 0].exp()
        for_sender, choice = pointing.symbol.unbind(2)
        choice = for_sender.where(self.shared, choice)
        r_sender = p_target.where(self.confidence, for_sender == 0)
        r_sender = r_sender - self.costs.gather(1, message.lengths)
        r_receiver = p_target.where(self.confidence, choice == 0)
        a_sender = self.sender_baseline(r_sender).where(self.has_baseline, r_sender)
        a_receiver = self.receiver_baseline(r_receiver).where(self.has_baseline, r_receiver)

        lengths = message.lengths.float()
        log_p_choice = pointing.policy.gather(2, (choice * self.follows_choice)[..., None])
        bonus = self.sender_entropy.where(self.summed_entropy, self.sender_entropy / lengths)
        gain = (
            a_sender * message.log_prob
            + a_receiver * log_p_choice.squeeze(2)
            + bonus * message.entropy
            + self.receiver_entropy * pointing.entropy
        )
        entropy = message.entropy.detach() / lengths
        return {"loss": -gain, "ce": p_target, "length": lengths, "entropy": entropy}


def divergence(policy: Tensor, slow_policy: Tensor) -> Tensor:
    """[R, B] KL(sender, slow copy), summed over each message's steps.

    Both policies [R, B, T, V] are zero after a message's end, so those steps add nothing.
    """
    return (policy.exp() * (policy - slow_policy)).flatten(2).sum(2)

"""A Speaker names one of N inputs. It gets REINFORCE on the Listener's loss, and on length."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from repro.agents import Baseline, Classify, Draw, Guess, Message, Part, Receiver
from repro.games.zipf import untrained
from repro.games.zipf.informativeness import informative_symbols, summarise
from repro.games.zipf.input_baseline import InputBaseline
from repro.games.zipf.settings import IMPATIENT, LAZY, ZipfSettings
from repro.language import codes
from repro.language.abbreviation import randomisation_test
from repro.train import Adam, Evaluation, Game

SETTLED_RATE = 0.25


class Zipf(Game):
    built_in, settings = "zipf", ZipfSettings

    def __init__(self, s: Any, draw: Draw) -> None:
        super().__init__()
        self.s, self.impatient = s, s.agents[0] in IMPATIENT
        self.speaker = untrained.zipf_speaker(
            s, s.speaker_hidden, s.speaker_embedding, s.force_end, s.input_spread or None
        )
        head = Classify(s.listener_hidden, s.n_inputs, self.impatient)
        self.listener = Receiver(
            head, s.alphabet, s.listener_hidden, embedding=s.listener_embedding
        )
        self.baseline: Part = Baseline(window=None)
        if s.input_baseline:
            self.baseline = InputBaseline(s.n_inputs, s.batch_size, s.input_baseline)

        shares = np.array([codes.frequencies(s.n_inputs, kind) for kind in s.distribution])
        self.frequencies = torch.from_numpy(shares)
        self.boundaries = torch.from_numpy(shares.cumsum(1)[:, :-1]).float().contiguous()
        self.ranks = torch.arange(s.n_inputs).repeat(len(shares), 1)
        self.alphas = length_costs(s)

    @classmethod
    def key(cls, settings: ZipfSettings, seed: int) -> object:
        return ["zipf", seed, settings.agents]

    def optimiser(self) -> Adam:
        if not (after := self.s.settle_after):
            return Adam()
        return Adam(schedule=lambda epoch: SETTLED_RATE if epoch >= after else 1.0)

    def play(self, draw: Draw) -> dict[str, Tensor]:
        uniforms = draw("episodes").uniform(self.s.batch_size)
        inputs = torch.searchsorted(self.boundaries, uniforms, right=True)
        message = self.speaker(inputs, draw("symbols"))
        return self.objective(message, self.listener(message, inputs), inputs)

    def objective(self, message: Message, guess: Guess, inputs: Tensor) -> dict[str, Tensor]:
        lengths, cost = message.lengths.float(), guess.cross_entropy.detach()
        if self.alphas is not None:
            cost = cost + self.alphas.gather(1, guess.correct.sum(1, keepdim=True)) * lengths
        entropy = message.entropy / lengths
        advantage = self.baseline(cost, inputs) if self.s.input_baseline else self.baseline(cost)
        loss = guess.cross_entropy + advantage * message.log_prob
        loss = loss - self.s.speaker_entropy * entropy
        if self.impatient:
            loss = loss - self.s.listener_entropy * guess.entropy
        return {"loss": loss, "accuracy": guess.correct, "length": lengths, "entropy": entropy}

    def evaluate(self, draw: Draw) -> Evaluation:
        """Every input, greedily."""
        code = self.speaker(self.ranks)
        correct = self.understood(code)
        metrics = {
            "accuracy": correct,
            "weighted_accuracy": (correct * self.frequencies).sum(1),
            "l_type": code.lengths,
            "l_token": (code.lengths * self.frequencies).sum(1),
        }
        stop = correct.double().mean(1).float() > self.s.stop_accuracy[:, 0]
        stop &= draw.step + 1 >= self.s.min_epochs[:, 0]
        return Evaluation(metrics, messages=code, frequencies=self.frequencies, stop=stop)

    def understood(self, code: Message) -> Tensor:
        """[runs, N] whether the Listener takes message i for input i."""
        guess: Guess = self.listener(code, self.ranks)
        return guess.correct

    def measure(self, draw: Draw, evaluation: Evaluation) -> dict[str, object]:
        assert evaluation.messages is not None
        s, spoken, code = self.s, evaluation.messages, untrained.code_of(evaluation.messages)
        flags = informative_symbols(
            spoken, s.alphabet, self.understood, draw("scrambling"), s.force_end
        )
        found = summarise(*flags)._asdict()
        found["informative"] = found.pop("by_position")
        shares = self.frequencies[0].cpu().numpy()
        found |= randomisation_test(spoken.lengths[0].cpu().numpy(), shares)._asdict()
        hearers = untrained.LISTENERS, draw.backend
        found["distance"] = untrained.listener_distance([code], *hearers)
        return found | untrained.reference_distances(s.n_inputs, s.alphabet, s.max_len, *hearers)


def length_costs(s: Any) -> Tensor | None:
    """[runs, batch + 1] a symbol's cost, for each count of right guesses in a batch; or none."""
    accuracy, rows = np.arange(s.batch_size + 1) / s.batch_size, []
    for agents, alpha, lazy_alpha, power in zip(
        s.agents, s.alpha.numpy(), s.lazy_alpha.numpy(), s.lazy_power.numpy(), strict=True
    ):
        rows.append(alpha * (agents == "penalty") + lazy_alpha * (agents in LAZY) * accuracy**power)
    return torch.from_numpy(np.array(rows)).float() if np.any(rows) else None

"""One network learns to speak and to understand a language of paths, and teaches it to the next."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from repro.agents import Draw, Translator, Vectors
from repro.games.word_order.settings import WordOrderSettings
from repro.language import word_order
from repro.language.corpus import without_end_marks
from repro.language.word_order import FIXED_ORDERS
from repro.train import Adam, Evaluation, Game, Need

ROLES = "speaker", "listener"
_LEARNED = 0.9
_LEAST_CHANCE = 1e-3  # that a parent says what counts as valid for its child
_SAMPLES = 10  # utterances for each path, in the final measures


class WordOrder(Game):
    built_in, settings = "word-order", WordOrderSettings
    best_accuracy: Tensor
    waited: Tensor
    total_accuracy: Tensor
    learned_at: Tensor
    evaluations: Tensor

    def __init__(self, s: Any, draw: Draw) -> None:
        super().__init__()
        self.s, grammar = s, word_order.grammar(s.language, s.markers, s.segments)
        sizes = len(word_order.SYMBOLS), s.hidden, "lstm", s.attention
        self.agent = Translator(*sizes)
        self.parent = Translator(*sizes).requires_grad_(False) if s.generation else None
        self.steps, self.words = (Vectors(torch.from_numpy(table)) for table in grammar[:2])
        self.segments, self.patterns = map(torch.from_numpy, grammar[2:])
        # A fixed order has one utterance for a path, so more would give the same gradient.
        self.repeats = 1 if s.language in FIXED_ORDERS and not s.generation else s.utterances

        # By the seed alone, so that a lineage keeps its split.
        count, tenth = len(grammar.steps), len(grammar.steps) // 10
        order = np.array([np.random.default_rng(seed).permutation(count) for seed in draw.seeds])
        self.test, validation, self.trained = torch.from_numpy(order).tensor_split(
            [tenth, 2 * tenth], 1
        )
        self.validation = validation[:, : s.evaluation_paths]
        for name in "best_accuracy", "total_accuracy", "learned_at":
            self.register_buffer(name, torch.zeros(len(ROLES)))
        for name in "waited", "evaluations":
            self.register_buffer(name, torch.zeros(()))

    def optimiser(self) -> Adam:
        return Adam(norm=5.0, amsgrad=True)

    def play(self, draw: Draw) -> dict[str, Tensor]:
        paths = draw("paths").rows(self.trained, self.s.batch_size).repeat(1, self.repeats)
        pair = self._pair(paths, draw)
        costs = -self.agent.log_prob(torch.cat(pair, dim=1), torch.cat(pair[::-1], dim=1))
        return {"loss": costs.unflatten(1, (2, -1)).sum(1)}

    def evaluate(self, draw: Draw) -> Evaluation:
        accuracies = self._accuracies(self.validation, draw)
        self.evaluations += 1
        self.total_accuracy += accuracies
        is_learned = (accuracies >= _LEARNED) & (self.learned_at == 0)
        self.learned_at += is_learned * self.evaluations[:, None] * self.s.steps_per_epoch
        self.waited.copy_((self.waited + 1) * (accuracies <= self.best_accuracy).all(1))
        self.best_accuracy.copy_(self.best_accuracy.maximum(accuracies))
        metrics = {f"{role}_accuracy": accuracies[:, n] for n, role in enumerate(ROLES)}
        return Evaluation(
            {"accuracy": accuracies.amin(1)} | metrics, stop=self.waited >= self.s.patience
        )

    def measure(self, draw: Draw, evaluation: Evaluation) -> dict[str, Any]:
        s, tested = self.s, self._accuracies(self.test, draw)[0]
        # A run that stopped keeps its best accuracy for the rest of the budget.
        speeds = (self.total_accuracy + self.best_accuracy * (s.epochs - self.evaluations))[
            0
        ] / s.epochs
        found: dict[str, Any] = {"speed": speeds.mean()}
        for role, speed, steps, test in zip(ROLES, speeds, self.learned_at[0], tested, strict=True):
            found |= {f"{role}_speed": speed, f"{role}_steps": steps or None, f"{role}_test": test}
        longest = self.test[self.segments[self.test] == len(self.patterns) - 1].repeat(1, _SAMPLES)
        said = self.agent(self.steps(longest), s.max_len, draw("utterances")).symbols[0].tolist()
        words = self.words(longest)[0].cpu().numpy()
        return found | word_order.measures(without_end_marks(said), words, s.language)

    def _pair(self, paths: Tensor, draw: Draw) -> tuple[Tensor, Tensor]:
        """The paths' steps, and an utterance for each from the language or the parent."""
        steps = self.steps(paths)
        if self.parent:
            said = self.parent(steps, self.s.max_len, draw("parent")).symbols
            return self._padded(steps), said
        which = draw("patterns").integers(self.patterns.shape[1], paths.shape[1])
        return steps, self.words(paths).gather(2, self.patterns[self.segments[paths], which])

    def _accuracies(self, paths: Tensor, draw: Draw) -> Tensor:
        """[runs, roles]. Decoding always samples."""
        steps, heard = self._pair(paths, draw)
        both = self.agent(torch.cat([steps, heard], dim=1), self.s.max_len, draw("decoding"))
        said, understood = both.symbols.chunk(2, dim=1)
        if self.parent:
            is_valid = self.parent.log_prob(steps, said) >= math.log(_LEAST_CHANCE)
        else:
            words, segments = self.words(paths), self.segments[paths]
            is_valid = torch.zeros_like(paths, dtype=torch.bool)
            for pattern in self.patterns.unbind(1):
                is_valid |= (words.gather(2, pattern[segments]) == said[..., : steps.shape[2]]).all(
                    2
                )
        is_right = (understood == self._padded(steps)).all(2)
        return torch.stack([is_valid, is_right], dim=1).sum(2) / paths.shape[1]

    def _padded(self, symbols: Tensor) -> Tensor:
        return pad(symbols, (0, self.s.max_len - symbols.shape[2]))

    @classmethod
    def key(cls, settings: WordOrderSettings, seed: int) -> object:
        return [seed, settings.generation]

    @classmethod
    def needs(cls, settings: WordOrderSettings, seed: int) -> dict[str, Need]:
        elder = settings.model_copy(update={"generation": settings.generation - 1})
        return {"parent": Need(cls, elder, seed, "agent")} if settings.generation else {}

"""A Speaker names a colour chip in one word, and a Listener tells it from another."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, softplus

from repro.agents import Baseline, Choose, Draw, Layer, Linear, Part, Vectors, Weight
from repro.games.colour.settings import ColourSettings
from repro.language.colour import chips, naming
from repro.train import Evaluation, Game

SAMPLES = 25  # words for each chip, from which its naming is estimated


class Speaker(Part):
    """From CIELAB points to the words' logits."""

    def __init__(self, s: ColourSettings) -> None:
        super().__init__()
        widths = itertools.pairwise([3, s.hidden, s.hidden, s.hidden, s.alphabet])
        self.layers = nn.ModuleList(itertools.starmap(Linear, widths))

    def forward(self, x: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(leaky_relu(x) if depth else x)
        return x


class Listener(Part):
    def __init__(self, s: ColourSettings) -> None:
        super().__init__()
        self.words = Layer({"embedding": Weight((s.alphabet, s.embedding), "normal")})
        self.see = Linear(3, s.embedding)

    def hear(self, words: Tensor) -> Tensor:
        """Of words [runs, batch], or of relaxed ones."""
        table = self.words.weights["embedding"]
        if words.is_floating_point():
            return self.product(words, table)
        return table.gather(1, words[..., None].expand(-1, -1, table.shape[2]))

    def forward(self, words: Tensor, candidates: Tensor) -> Tensor:
        """[runs, batch, K] scores of points [runs, batch, K, 3]."""
        return torch.sum(self.see(candidates) * self.hear(words).unsqueeze(2), dim=3)


class Colour(Game):
    built_in, settings = "colour", ColourSettings
    least_loss: Tensor
    waited: Tensor

    def __init__(self, s: Any, draw: Draw) -> None:
        super().__init__()
        self.s, self.speaker, self.listener = s, Speaker(s), Listener(s)
        self.choose, self.baseline = Choose(), Baseline(window=None)
        self.points = Vectors(torch.from_numpy(chips.points()).float())
        self.chips = torch.arange(chips.COUNT).repeat(len(draw.seeds), 1)
        # For each target: which chips may be its distractor; and those, listed first.
        self.allowed = torch.from_numpy(
            np.array([*map(chips.far_enough, s.percentile[:, 0].tolist())])
        )
        self.counts = self.allowed.sum(2)
        self.options = self.allowed.byte().argsort(dim=2, descending=True, stable=True).flatten(1)
        self.register_buffer("least_loss", torch.full((), math.inf))
        self.register_buffer("waited", torch.zeros(()))

    def play(self, draw: Draw) -> dict[str, Tensor]:
        s = self.s
        targets = draw("targets").integers(chips.COUNT, s.batch_size)
        which = draw("distractors").integers(self.counts.gather(1, targets), s.batch_size)
        shown = torch.stack([targets, self.options.gather(1, targets * chips.COUNT + which)], dim=2)
        if s.batch_size <= chips.COUNT:
            logits = self.speaker(self.points(targets))
        else:  # each chip is seen once
            places = targets[..., None].expand(-1, -1, s.alphabet)
            logits = self.speaker(self.points(self.chips)).gather(1, places)

        said = self.choose(logits, draw("words")) if s.channel == "reinforce" else None
        words = said.symbol if said else self.choose.gumbel(logits, draw("words"), s.temperature)
        chosen = self.choose(self.listener(words, self.points(shown)))
        loss = -chosen.policy[..., 0]
        if said:
            loss = loss + self.baseline(loss) * said.log_prob - s.entropy * said.entropy
        return {"loss": loss, "accuracy": chosen.symbol == 0}

    def evaluate(self, draw: Draw) -> Evaluation:
        """Exactly, over every target and each distractor that it may have."""
        points = self.points(self.chips)
        logits, listener = self.speaker(points), self.listener
        scores = self.product(listener.hear(logits.argmax(2)), listener.see(points).mT)
        margins = scores.diagonal(dim1=1, dim2=2)[..., None] - scores
        shares = self.allowed / self.counts[..., None].double()
        loss = (softplus(-margins.double()) * shares).sum(2).mean(1).float()
        accuracy = ((margins.sign() + 1) / 2 * shares).sum(2).mean(1)

        self.waited.copy_((self.waited + 1) * (loss >= self.least_loss))
        self.least_loss.copy_(self.least_loss.minimum(loss))
        stop = (accuracy > 0.9999) | (self.waited >= self.s.patience)
        words = self.choose(logits, draw("naming"), SAMPLES).symbol.flatten(1)
        asked, labels = self.chips.repeat_interleave(SAMPLES, 1), {"chip": chips.NAMES}
        metrics = {"accuracy": accuracy, "validation_loss": loss}
        return Evaluation(metrics, asked, words, labels, stop=stop, features=self.points(asked))

    def measure(self, draw: Draw, evaluation: Evaluation) -> dict[str, Any]:
        assert evaluation.messages is not None
        words = evaluation.messages.symbols[0].view(chips.COUNT, SAMPLES).cpu().numpy() - 1
        sampled = np.array([np.bincount(own, None, self.s.alphabet) for own in words]) / SAMPLES
        exact = self.speaker(self.points(self.chips))[0].double().softmax(1).cpu().numpy()
        count = len(set(exact.argmax(1)))
        return naming.measures(sampled) | {
            "words": count,
            "exact_complexity": naming.complexity(exact),
            "exact_informativeness": naming.informativeness(exact),
            "centroid_accuracy": naming.centroid_accuracy(count, int(self.s.percentile)),
            "richer_accuracy": naming.centroid_accuracy(2 * count, int(self.s.percentile)),
        }

"""Name an object of several attributes; some combinations are never seen in training."""

import torch

from repro.api import (
    Baseline,
    Classify,
    Evaluation,
    Game,
    Lookup,
    PerRun,
    Receiver,
    Sender,
    Settings,
)


class NamingSettings(Settings):  # has epochs, steps_per_epoch, batch_size, learning_rate, precision
    attributes: int = 2
    values: int = 10
    held_out: float = 0.1
    alphabet: int = 20
    max_len: int = 4
    hidden: int = 64
    cell: str = "lstm"
    entropy: PerRun[float] = 0.1  # runs that differ only in PerRun settings train together


class Naming(Game):
    """Every tensor is [runs, batch, ...]. Parameters and buffers are all the state there is."""

    settings = NamingSettings

    def __init__(self, s, draw):
        super().__init__()
        self.s, shape = s, [s.values] * s.attributes
        self.sender = Sender(Lookup(shape, s.hidden), s.alphabet, s.max_len, s.hidden, s.cell)
        self.receiver = Receiver(Classify(s.hidden, shape), s.alphabet, s.hidden, s.cell)
        self.baseline = Baseline()

        objects = torch.cartesian_prod(*map(torch.arange, shape))
        self.objects = objects[draw("split").permutation(len(objects))]
        self.seen = round(len(objects) * (1 - s.held_out))

    def play(self, draw):
        """One batch. `loss` is descended, and every entry is averaged and logged."""
        objects = draw("objects").rows(self.objects[:, : self.seen], self.s.batch_size)
        message = self.sender(objects, draw("symbols"))
        guess = self.receiver(message, objects)

        cost = guess.cross_entropy.mean(-1)
        advantage = self.baseline(cost.detach())
        entropy = message.entropy / message.lengths
        loss = cost + advantage * message.log_prob - self.s.entropy * entropy
        return {"loss": loss, "accuracy": guess.correct.all(-1), "length": message.lengths}

    def evaluate(self, draw):
        """After each epoch. topsim, posdis, probes and the lexicon come from the messages."""
        message = self.sender(self.objects)  # greedy without a draw
        correct = self.receiver(message, self.objects).correct.all(-1)
        metrics = {"accuracy": correct[:, : self.seen], "held_out_accuracy": correct[:, self.seen :]}
        return Evaluation(metrics, meanings=self.objects, messages=message)

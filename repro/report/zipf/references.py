"""The codes that emergent ones are set beside, computed afresh for each report."""

from typing import NamedTuple

import numpy as np

from repro.language import codes
from repro.language.corpus import Floats
from repro.report.statistics import Estimate, mean_of_independent

KINDS = "optimal", "monkey", "natural"


class Channel(NamedTuple):
    n_inputs: int
    alphabet: int
    max_len: int
    distribution: str = "power"

    @property
    def title(self) -> str:
        uniform = ", uniform" if self.distribution == "uniform" else ""
        return f"N = {self.n_inputs}, a = {self.alphabet}, max_len = {self.max_len}{uniform}"

    def lengths(self, kind: str) -> Floats:
        """[codes, N]. Natural languages have no end mark."""
        if kind == "natural":
            found = [*codes.natural_codes(self.n_inputs).values()]
        elif kind == "monkey":
            found = codes.monkey_codes(*self)
        else:
            found = [codes.optimal_code(self.n_inputs, self.alphabet)]
        lengths = [codes.lengths_of(code, kind != "natural") for code in found]
        return np.array(lengths, dtype=float) if found else np.full((1, self.n_inputs), np.nan)

    def estimate(self, kind: str, metric: str) -> Estimate:
        """Over the monkeys or the languages. Optimal coding is exact."""
        lengths = self.lengths(kind)
        if metric == "l_type":
            values = lengths.mean(1)
        elif metric == "l_token":
            values = lengths @ codes.frequencies(self.n_inputs, self.distribution)
        elif kind == "optimal":  # every symbol but the end mark is informative
            values = lengths.mean(1) - 1 if metric == "l_eff" else np.ones(1)
        else:
            return Estimate(0)
        exact = Estimate(1, float(values[0]), float(values[0]), float(values[0]))
        return exact if kind == "optimal" else mean_of_independent(values)

    def typing_length(self) -> float:
        """The expected length of uniform keystrokes, when messages need not be new."""
        return sum((1 - 1 / self.alphabet) ** step for step in range(self.max_len))

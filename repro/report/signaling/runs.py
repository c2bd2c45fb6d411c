"""One row a run, and the groups of runs that the paper speaks of."""

from collections.abc import Mapping, Sequence

import pandas as pd

from repro.records.record import Record
from repro.report import statistics
from repro.report.runs import converged_values, convergence, table_of
from repro.report.statistics import Estimate

DESIGN = ["pretraining", "frozen", "adversarial", "entropy", "confidence", "baseline"]
CONVERGED_CE = 0.6

# For each design choice a value, `any`, or for pretraining `some`. Unnamed choices are `any`.
Group = Mapping[str, str]

_PROBES_SHOWN = 8
_LETTERS = dict(zip(DESIGN, "PFAHCB", strict=True))


def run_table(records: Sequence[Record]) -> pd.DataFrame:
    return table_of(records, DESIGN, lambda r: (r.outcome.metrics.get("ce") or 0) >= CONVERGED_CE)


def tabulated(runs: pd.DataFrame) -> pd.DataFrame:
    """The paper leaves runs with both +C and +B out of every table."""
    return runs[(runs["confidence"] == "no") | (runs["baseline"] == "no")]


def select(runs: pd.DataFrame, group: Group) -> pd.DataFrame:
    for choice, value in group.items():
        if value != "any":
            runs = runs[runs[choice] != "none" if value == "some" else runs[choice] == value]
    return runs


def estimate(runs: pd.DataFrame, metric: str) -> Estimate:
    if metric == "cvg":
        return convergence(runs)
    if metric == "mfc_ce_rho":
        return statistics.rank_correlation(*(converged_values(runs, m) for m in ("mfc", "ce")))
    return statistics.mean(converged_values(runs, metric))


def shown_probes(runs: pd.DataFrame) -> list[str]:
    return [name for name in runs.columns if f"{name}_cv" in runs.columns][:_PROBES_SHOWN]


def parse_group(notation: str) -> Group:
    """The inverse of `label`, without its brackets.

    >>> parse_group("+P(feature) -F +B"), parse_group("-P")
    ({'pretraining': 'feature', 'frozen': 'no', 'baseline': 'yes'}, {'pretraining': 'none'})
    """
    choices = {letter: choice for choice, letter in _LETTERS.items()}
    group = {}
    for word in notation.split():
        off, on = ("none", word[3:-1] or "some") if word[1] == "P" else ("no", "yes")
        group[choices[word[1]]] = on if word[0] == "+" else off
    return group


def label(group: Group) -> str:
    """The paper's notation. The brackets also keep a spreadsheet from seeing a formula.

    >>> label({"pretraining": "feature", "frozen": "no", "entropy": "any", "baseline": "yes"})
    '<+P(feature) -F +B>'
    """
    words = [
        ("-" if value in ("no", "none") else "+")
        + _LETTERS[choice]
        + ("" if value in ("no", "none", "yes", "some") else f"({value})")
        for choice in DESIGN
        if (value := group.get(choice, "any")) != "any"
    ]
    return f"<{' '.join(words)}>" if words else "all"

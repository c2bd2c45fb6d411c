"""One study's records, as every part of its report sees them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property

import pandas as pd

from repro.language.corpus import Floats
from repro.records.record import Record
from repro.report import statistics
from repro.report.paper import Layout, Main, Paper
from repro.report.runs import axes_of, converged_values, convergence, mean_over, only_converged
from repro.report.statistics import Estimate

# For each column a value, in which * is anything; a bound such as >0.5; `max`; or `some`, for all
# but `none`.
Group = Mapping[str, str]
Survey = Mapping[int, Floats]  # each human language's colour naming

_PROBES_SHOWN = 8


@dataclass(frozen=True)
class Results:
    records: Sequence[Record]
    paper: Paper
    runs: pd.DataFrame  # a row for each record
    survey: Survey | None = None

    @property
    def study(self) -> str:
        return self.records[0].study

    @property
    def profile(self) -> str:
        return self.records[0].profile

    @cached_property
    def axes(self) -> list[str]:
        return axes_of(self.records)

    @cached_property
    def layout(self) -> Layout:
        """The first that fits."""
        settings = self.records[0].settings
        return next(
            layout
            for layout in self.paper.layouts
            if layout.study in (None, self.study)
            and set(layout.must_vary) <= set(self.axes)
            and set(self.axes) <= set(self.axes if layout.axes is None else layout.axes)
            and all(settings.get(key, value) == value for key, value in layout.settings.items())
        )

    @cached_property
    def main(self) -> Main:
        return self.paper.main or Main(metric=next(iter(self._recorded_metrics()), "train_loss"))

    def metrics(self, listed: Sequence[str] | None) -> list[str]:
        """Those besides the main one. `probes` stands for the first few held-out ones."""
        columns = self.runs.columns
        probes = [f"{name}_cv" for name in columns if f"{name}_cv" in columns][:_PROBES_SHOWN]
        named = self._recorded_metrics() if listed is None else listed
        found = (x for name in named for x in (probes if name == "probes" else [name]))
        return [name for name in found if name in columns and name != self.main.metric]

    @cached_property
    def tabulated(self) -> pd.DataFrame:
        """The runs, but for any that the paper leaves out."""
        if not self.paper.left_out or not self.layout.cells:
            return self.runs
        return self.runs.drop(select(self.runs, self.group(self.paper.left_out)).index)

    def group(self, words: str) -> Group:
        found: dict[str, str] = {}
        for word in words.split():
            rule = re.fullmatch(r"(\w+)(?:=|(?=[<>]))(.*)", word)
            found |= {rule[1]: rule[2]} if rule else self.paper.groups[word]
        return found

    def label(self, group: Group) -> str:
        return self.paper.spelled(words) if (words := self.notation(group)) else "all runs"

    def notation(self, group: Group) -> str:
        """The paper's."""
        return " ".join(w for w, own in self.paper.groups.items() if own.items() <= group.items())

    def estimate(self, runs: pd.DataFrame, metric: str) -> Estimate:
        if metric == "cvg":
            return convergence(runs)
        if pair := self.paper.correlations.get(metric):
            first, second = (converged_values(runs, name) for name in pair)
            return statistics.rank_correlation(first, second, only_converged(runs)["seed"])
        return mean_over(runs, converged_values(runs, metric))

    def _recorded_metrics(self) -> list[str]:
        """What `play` logged is shown only if there is nothing else."""
        names = list(dict.fromkeys(name for r in self.records for name in r.outcome.metrics))
        evaluated = [name for name in names if not name.startswith("train_")]
        has_curve = any(name in r.outcome.epochs for r in self.records for name in evaluated)
        return evaluated if has_curve else names


def select(runs: pd.DataFrame, group: Group) -> pd.DataFrame:
    for setting, value in group.items():
        column = runs.reindex(columns=[setting])[setting]
        if value.startswith(("<", ">")):
            runs = runs[
                (column.astype(float) - float(value[1:])) * (1 if value[0] == ">" else -1) > 0
            ]
        elif value == "max":
            runs = runs[column == column.max()]
        else:
            text = column.astype(str)
            runs = runs[
                text != "none" if value == "some" else text.str.match(translate(value), na=False)
            ]
    return runs

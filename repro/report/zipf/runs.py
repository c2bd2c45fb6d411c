"""The statistics of each run's code, and the cells of a study."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from repro.language.codes import Code, lengths_of
from repro.language.corpus import Floats, without_end_marks
from repro.language.symbols import Symbols
from repro.records.record import Record
from repro.report.zipf.references import Channel

AGENTS = ["standard", "penalty", "lazy", "impatient", "lazimpa"]
SIGNIFICANT = 0.05

# A study in which every run failed has no metrics, and its tables still need their columns.
_MEASURES = [
    *("accuracy", "l_type", "l_token", "l_eff", "rho_inf", "informative_position"),
    *("p_shorter", "p_longer", "distance", "distance_monkey", "distance_optimal"),
    *("distance_natural", "repeating_symbols", "unigram_entropy"),
    *("bigram_entropy", "control_bigram_entropy", "repetition", "control_repetition"),
]


def code_of(record: Record) -> Code:
    lexicon = record.outcome.lexicon
    return without_end_marks(message for _, message, _ in (lexicon.entries if lexicon else []))


def mean_lengths(records: Sequence[Record]) -> Floats:
    """For each rank. A message at the cap has an end mark only if that is forced."""
    each = [np.minimum(lengths_of(code_of(r)), int(r.settings["max_len"])) for r in records]
    return np.asarray(np.mean(each, axis=0))


def with_code_statistics(records: Sequence[Record], runs: pd.DataFrame) -> pd.DataFrame:
    symbols = pd.DataFrame([{"id": r.id, **_symbol_statistics(code_of(r))} for r in records])
    runs = runs.merge(symbols, on="id")
    runs[_MEASURES] = runs.reindex(columns=_MEASURES).astype(float)
    for channel, group in list(channels(runs)):
        runs.loc[group.index, "optimal_l_token"] = channel.estimate("optimal", "l_token").value
    return runs


def channels(runs: pd.DataFrame) -> Iterator[tuple[Channel, pd.DataFrame]]:
    for _, group in runs.groupby(list(Channel._fields)):
        yield Channel(*group[list(Channel._fields)].to_dict("split")["data"][0]), group


def cells(runs: pd.DataFrame, axes: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each combination of the axes under a name, with the kinds of agents in the papers' order."""
    others = [axis for axis in axes if axis != "agents"]
    for agents in AGENTS:
        of_kind = runs[runs["agents"] == agents]
        for values, cell in of_kind.groupby(others) if others else [((), of_kind)]:
            settings = (f"{axis} {value}" for axis, value in zip(others, values, strict=True))
            if len(cell):
                yield ", ".join([agents, *settings]), cell


def _symbol_statistics(code: Code) -> dict[str, float | None]:
    if not code:
        return {}
    symbols = Symbols.of(code)
    control = symbols.control_statistics()
    return {
        **symbols.statistics()._asdict(),
        "control_bigram_entropy": control.bigram_entropy,
        "control_repetition": control.repetition,
    }

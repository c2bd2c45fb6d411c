"""Finds the scores that were asked for, side by side, and their bootstrap intervals."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from joblib import cpu_count

from repro.analysis import form, structure
from repro.analysis.case import Case, Found
from repro.analysis.language import Language
from repro.analysis.request import Scoring
from repro.analysis.scores import Scores
from repro.errors import InputError
from repro.language.items import Items

_MOST_THREADS = 8  # Python's lock keeps more from helping
_UNIT, _SIGNED, _POSITIVE = (0, 1), (-1, 1), (0, math.inf)
_PROBES = "probes", "probe_baselines", "rules"


class Measure(NamedTuple):
    names: str  # of the scores that it finds together
    find: Callable[[Case], Found | Sequence[Found]]
    needs: Literal["", "meanings", "categories", "frequencies"] = ""
    range: tuple[float, float] | None = None  # if it can have an interval
    is_costly: bool = False

    def of(self, case: Case) -> dict[str, Found]:
        names, language = self.names.split(), case.language
        if self.needs == "frequencies" and language.frequencies is None:
            why = "there are no frequencies"
        elif self.needs in ("meanings", "categories") and not language.attributes:
            why = "there are no meanings"
        elif self.needs == "categories" and language.quantities:
            why = "it needs categories, and some attributes are quantities"
        else:
            found = self.find(case)
            return dict(zip(names, [found] if isinstance(found, Found) else found, strict=True))
        return dict.fromkeys(names, Found(None, "", why))


_ALWAYS = [
    Measure("messages distinct symbols mean_steps", form.counts),
    Measure("mean_length entropy", form.length_and_entropy, range=_POSITIVE),
]
_MEASURES = [
    Measure("topsim", structure.topsim, "meanings", _SIGNED),
    Measure("topsim_p", structure.topsim_p, "meanings"),
    Measure("topsim_chance", structure.topsim_chance, "meanings"),
    Measure("posdis", structure.posdis, "categories", _UNIT),
    Measure("bosdis", structure.bosdis, "categories", _UNIT),
    Measure("mfc", structure.mfc, "meanings", _SIGNED),
    Measure("mfc_chance", structure.mfc_chance, "meanings"),
    Measure("mutual_information nmi", structure.mutual_information, "categories", _POSITIVE),
    Measure("ami", structure.ami, "categories", is_costly=True),
    Measure("context_independence", structure.context_independence, "categories", _UNIT),
    Measure("cbm", structure.cbm, "categories", _UNIT),
    Measure("tre", structure.tre, "categories", is_costly=True),
    Measure("harris_boundaries harris_words harris_topsim", form.harris, is_costly=True),
    Measure("unigram_entropy bigram_entropy repetition", form.symbol_statistics, range=_POSITIVE),
    Measure("control_bigram_entropy control_repetition", form.controls),
    Measure("l_type l_token optimal_l_token", form.mean_lengths, "frequencies"),
    Measure("p_shorter p_longer", form.abbreviation_test, "frequencies"),
]


def score_language(language: Language, scoring: Scoring = Scoring()) -> Scores:  # noqa: B008
    wanted = names_asked_for(scoring)
    measures = [m for m in _ALWAYS + _MEASURES if wanted & set(m.names.split())]
    case = Case(language, Items.of(language.messages, language.meanings, language.counts), scoring)
    fields: dict[str, Any] = {"reading": list(language.notes)}
    notes = {}
    pool = ThreadPoolExecutor(min(_MOST_THREADS, cpu_count()))
    try:
        pending = pool.map(lambda measure: measure.of(case), measures)
        if wanted & set(_PROBES):
            from repro.analysis.readouts import readouts  # the slowest import, so made meanwhile

            read, notes["probes"] = readouts(case, pool)
            fields |= read
        found = {name: x for own in pending for name, x in own.items() if name in wanted}
        fields |= {name: x.value for name, x in found.items()}
        if scoring.bootstrap:
            fields["intervals"] = _intervals(case, measures, found, scoring.bootstrap, pool)
            notes["intervals"] = f"95%, from {scoring.bootstrap:,} resamplings of the rows"
    finally:
        pool.shutdown(cancel_futures=True)
    return Scores(**fields, notes={name: x.note for name, x in found.items() if x.note} | notes)


def names_asked_for(scoring: Scoring) -> set[str]:
    always, optional = ([n for m in own for n in m.names.split()] for own in (_ALWAYS, _MEASURES))
    known = {name: [name] for name in [*always, *optional, *_PROBES]}
    known |= {"harris": [n for n in optional if n.startswith("harris")], "all": [*known]}
    usual = [*(n for m in _MEASURES if not m.is_costly for n in m.names.split()), *_PROBES]
    asked = [*always, *(usual if scoring.only is None else scoring.only), *scoring.also]
    if unknown := [name for name in asked if name not in known]:
        raise InputError(f"there is no score {unknown[0]!r}; choose among {', '.join(known)}")
    return {name for word in asked for name in known[word]}


def _intervals(
    case: Case, measures: Sequence[Measure], found: dict[str, Found], count: int, pool: Executor
) -> dict[str, tuple[float, float] | None]:
    """Percentiles, moved to centre on the score: repeated rows bias nearly every resampling."""
    bounded = [measure for measure in measures if measure.range]

    def again(number: int) -> dict[str, float | None]:
        other = replace(case, items=case.items.resampled(np.random.default_rng([1, number])))
        return {name: x.value for measure in bounded for name, x in measure.of(other).items()}

    bits = 0, math.log2(case.items.total)
    tighter = {"nmi": _UNIT, "repetition": _UNIT, "entropy": bits, "mutual_information": bits}
    samples = list(pool.map(again, range(count)))
    intervals: dict[str, tuple[float, float] | None] = {}
    for name, limits in ((n, m.range) for m in bounded for n in m.names.split() if m.range):
        if name in found and (value := found[name].value) is not None:
            values = np.array([x for sample in samples if (x := sample[name]) is not None])
            intervals[name] = None
            if len(values) >= 0.95 * count:
                ends = value + np.quantile(values - np.median(values), [0.025, 0.975])
                intervals[name] = tuple(ends.clip(*tighter.get(name, limits)).tolist())
    return intervals

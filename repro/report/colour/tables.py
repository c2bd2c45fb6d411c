"""Each naming system's distance from the bound, and the tables of runs and of human languages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from repro.language.colour import naming
from repro.language.colour.bound import bound
from repro.language.colour.survey import CREDIT
from repro.language.corpus import Floats
from repro.records.record import Record
from repro.report.colour import charts
from repro.report.findings import Item, Note
from repro.report.results import Results
from repro.report.runs import only_converged
from repro.report.tables import Table

_SHOWN = ["accuracy", "words", "complexity", "inefficiency", "rotated_inefficiency"]
_EFFICIENCY = ["inefficiency", "epsilon", "rotated_inefficiency", "beats_rotations"]


def efficiency(measures: Mapping[str, Any]) -> dict[str, float]:
    point = measures["complexity"], measures["informativeness"]
    rotated = [bound().inefficiency(point[0], own) for own in measures["rotated_informativeness"]]
    own = bound().inefficiency(*point)
    found = own, bound().epsilon(*point), float(np.mean(rotated)), float(own < min(rotated))
    return dict(zip(_EFFICIENCY, found, strict=True))


def with_efficiency(records: Sequence[Record], runs: pd.DataFrame) -> pd.DataFrame:
    outcomes = {r.id: r.outcome for r in records if r.outcome.reported_epoch}
    found = {run: efficiency({**own.metrics, **own.series}) for run, own in outcomes.items()}
    runs = runs.join(pd.DataFrame.from_dict(found, orient="index", columns=_EFFICIENCY), on="id")
    needed = [*_SHOWN, "informativeness"]  # a study in which every run failed has none
    runs[needed] = runs.reindex(columns=needed).astype(float)
    return runs


def languages_of(systems: Mapping[int, Floats]) -> pd.DataFrame:
    rows = []
    for number, system in systems.items():
        found = naming.measures(system)
        own = {name: found[name] for name in ("complexity", "informativeness")}
        rows.append(
            {"language": number, "words": len(set(system.argmax(1))), **own, **efficiency(found)}
        )
    return pd.DataFrame(rows)


def colour(results: Results) -> Iterator[Item]:
    rows, axes = [], results.axes
    for values, cell in results.runs.groupby(axes) if axes else [((), results.runs)]:
        for kept, own in ("successful", only_converged(cell)), ("all", cell):
            means = own[_SHOWN].mean().rename({"rotated_inefficiency": "rotated"})
            rows.append(
                {
                    **dict(zip(axes, map(str, values), strict=True)),
                    "runs": f"{len(own)} {kept}",
                    **means,
                }
            )
    yield Table("summary", "Naming systems by setting, in bits", pd.DataFrame(rows))
    humans = languages_of(results.survey) if results.survey else None
    yield from charts.all_charts(results, humans)
    if humans is None:
        yield Note("To add the human languages, give repro report --wcs with your copy of them.")
    else:
        yield Table("languages", "The World Color Survey's languages, in bits", humans)
        yield Note(f"The human languages are from {CREDIT}. Their measures are ours.")

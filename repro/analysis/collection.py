"""Scores the languages of several files, groups or runs, for one table."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from repro.analysis.language import Labelled
from repro.analysis.readers import languages_in
from repro.analysis.request import Request
from repro.analysis.scores import Scores
from repro.analysis.scoring import names_asked_for, score_language
from repro.errors import InputError

_WORTH_PROCESSES = 30  # languages


def is_several(paths: Sequence[Path], request: Request) -> bool:
    return len(paths) > 1 or bool(request.by) or any(path.is_dir() for path in paths)


def score_each(paths: Sequence[Path], request: Request) -> dict[str, Scores]:
    """By a name for each: its file, its values of `by`, or its run's id."""
    names_asked_for(request)  # before any file is read
    if not paths:
        raise InputError("there are no files to analyze")
    languages = _languages(list(dict.fromkeys(paths)), request)
    first = list(itertools.islice(languages, _WORTH_PROCESSES if len(paths) == 1 else 0))
    workers = Parallel(-1 if max(len(first), len(paths)) >= _WORTH_PROCESSES else 1)
    jobs = (delayed(_scored)(each, request) for each in itertools.chain(first, languages))
    return {_name(scores, request): scores for scores in workers(jobs)}


def score_table(scored: Mapping[str, Scores]) -> pd.DataFrame:
    """A row for each language. Intervals are NAME_low and NAME_high, and probes probe_NAME."""
    about = pd.DataFrame([scores.about for scores in scored.values()])
    numbers = pd.DataFrame([_row(scores) for scores in scored.values()])
    for name in about.columns.difference(["file", "id", "study"]):
        if about[name].astype(str).str.fullmatch(r"0|[1-9]\d{0,15}").all():
            about[name] = about[name].astype(int)
    about = about.rename(columns=lambda name: f"{name} label" if name in numbers else name)
    return pd.concat([about, numbers], axis=1)


def _languages(paths: Sequence[Path], request: Request) -> Iterator[Labelled]:
    for path in paths:
        for about, language in languages_in(path, request):
            yield Labelled({"file": str(path), **about} if len(paths) > 1 else about, language)


def _scored(labelled: Labelled, request: Request) -> Scores:
    scores = score_language(labelled.language, request)
    return scores.model_copy(update={"about": dict(labelled.about)}) if labelled.about else scores


def _name(scores: Scores, request: Request) -> str:
    about = scores.about
    parts = about if request.by else [name for name in ("file", "study", "id") if name in about]
    return "/".join(str(about[name]) for name in parts)


def _row(scores: Scores) -> dict[str, float | None]:
    row: dict[str, float | None] = {}
    for name, value in scores.numbers().items():
        row[name] = value
        if ends := scores.intervals.get(name):
            row[f"{name}_low"], row[f"{name}_high"] = ends
    return row | {f"probe_{name}": accuracy for name, accuracy in scores.probes.items()}

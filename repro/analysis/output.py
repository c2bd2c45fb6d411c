"""A language and its scores as tables, as a page, and as our CSV."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from repro.analysis.collection import score_table
from repro.analysis.language import Language
from repro.analysis.scores import Scores
from repro.errors import InputError, some_of
from repro.language.export import labelled, language_csv
from repro.report.pages import render_page
from repro.report.tables import Table

MEANINGS_SHOWN, MESSAGES_SHOWN = 300, 3


def score_tables(scores: Scores) -> list[Table]:
    rows = [(name, _show(x), scores.notes.get(name, "")) for name, x in scores.numbers().items()]
    frame, title = pd.DataFrame(rows, columns=["metric", "value", "note"]), "Scores"
    if "intervals" in scores.notes:
        ends = (scores.intervals.get(name) or () for name in frame["metric"])
        frame.insert(2, "interval", [" to ".join(map(_show, own)) for own in ends])
        title += f"; intervals are {scores.notes['intervals']}"
    tables = [Table("scores", title, frame)]
    if scores.probes:
        probes = [(a, _show(x), scores.probe_baselines[a]) for a, x in scores.probes.items()]
        frame = pd.DataFrame(probes, columns=["attribute", "accuracy", "commonest value"])
        tables.append(Table("probes", f"Probes: {scores.notes['probes']}", frame))
    if scores.rules:
        rules = [
            (a, *rule.model_dump().values()) for a, found in scores.rules.items() for rule in found
        ]
        frame = pd.DataFrame(rules, columns=["attribute", "if", "then", "messages", "right"])
        tables.append(Table("rules", "Rules for the attributes that messages convey", frame))
    return tables


def comparison(scored: Mapping[str, Scores]) -> Table:
    """Without the scores that no language has. Settings are text, so that none is rounded."""
    frame = score_table(scored).dropna(axis=1, how="all")
    for name in frame.columns[: [*frame.columns].index("messages")]:
        frame[name] = frame[name].map(str, na_action="ignore")
    return Table("scores", "Scores", frame)


def shared_notes(scored: Mapping[str, Scores]) -> list[str]:
    """How the languages were read, and which topsim they were given."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, scores in scored.items():
        topsim = [f"topsim: {scores.notes['topsim']}."] if "topsim" in scores.notes else []
        for note in [*scores.reading, *topsim]:
            names[note].append(name)
    return [
        note if len(own) == len(scored) else f"{note} ({some_of(own)})"
        for note, own in names.items()
    ]


def page(name: str, notes: Sequence[str], tables: Sequence[Table]) -> str:
    return render_page("analysis/language.html.jinja", name=name, tables=tables, notes=notes)


def as_csv(language: Language) -> str:
    if any(len(symbol.split()) != 1 for symbol in language.symbols):
        raise InputError("a CSV cannot hold a symbol that is empty or has a space")
    meanings = labelled(language.attributes, language.meanings.tolist())
    weights = language.counts if (language.counts != 1).any() else language.frequencies
    return language_csv(map(str.split, _spelled(language)), meanings, weights)


def lexicon(language: Language) -> Table:
    spelled = [message or "(empty)" for message in _spelled(language)]
    if not language.attributes:
        weights = (
            [1 / len(spelled)] * len(spelled)
            if language.frequencies is None
            else language.frequencies
        )
        shares = pd.Series(weights, dtype=float).groupby(spelled).sum().nlargest(MEANINGS_SHOWN)
        frame = shares.rename_axis("message").reset_index(name="share")
        return Table("lexicon", f"The commonest messages, up to {MEANINGS_SHOWN}", frame)
    said: dict[tuple[int, ...], Counter[str]] = defaultdict(Counter)
    for meaning, message, count in zip(
        language.meanings.tolist(), spelled, language.counts.tolist(), strict=True
    ):
        said[tuple(meaning)][message] += count
    rows = []
    for meaning in sorted(said, key=lambda meaning: -said[meaning].total())[:MEANINGS_SHOWN]:
        labels = (
            values[n] for values, n in zip(language.attributes.values(), meaning, strict=True)
        )
        commonest = said[meaning].most_common(MESSAGES_SHOWN)
        rows.append((*labels, "; ".join(f"{message} ({n})" for message, n in commonest)))
    frame = pd.DataFrame(sorted(rows), columns=[*language.attributes, "commonest messages (count)"])
    return Table("lexicon", f"Lexicon: {len(rows):,} of {len(said):,} meanings", frame)


def _spelled(language: Language) -> list[str]:
    return [" ".join(language.symbols[s - 1] for s in message) for message in language.messages]


def _show(value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.4g}"

"""A language and its scores as tables, as a page, and as our CSV."""

from collections import Counter, defaultdict

import pandas as pd

from repro.analysis.language import Language
from repro.analysis.scores import Scores
from repro.errors import InputError
from repro.language.export import labelled, language_csv
from repro.report.pages import render_page
from repro.report.tables import Table

MEANINGS_SHOWN, MESSAGES_SHOWN = 300, 3


def score_tables(scores: Scores) -> list[Table]:
    numbers = scores.model_dump(exclude={"probes", "probe_baselines", "rules", "notes", "reading"})
    rows = [(name, _show(value), scores.notes.get(name, "")) for name, value in numbers.items()]
    tables = [Table("scores", "Scores", pd.DataFrame(rows, columns=["metric", "value", "note"]))]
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


def page(name: str, language: Language, scores: Scores) -> str:
    tables = [*score_tables(scores), _lexicon(language)]
    return render_page(
        "analysis/language.html.jinja", name=name, tables=tables, notes=scores.reading
    )


def as_csv(language: Language) -> str:
    if any(len(symbol.split()) != 1 for symbol in language.symbols):
        raise InputError("a CSV cannot hold a symbol that is empty or has a space")
    meanings = labelled(language.attributes, language.meanings.tolist())
    weights = language.counts if (language.counts != 1).any() else language.frequencies
    return language_csv(map(str.split, _spelled(language)), meanings, weights)


def _lexicon(language: Language) -> Table:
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

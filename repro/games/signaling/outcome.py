"""Turns a trained run into plain data, with the measures of its language."""

import math

import numpy as np

from repro.data.scenes import ATTRIBUTES, MEANINGS
from repro.games.signaling.evaluation import evaluate
from repro.games.signaling.training import EPOCH_COLUMNS, CohortTraining
from repro.language import correlation
from repro.language.corpus import Corpus
from repro.language.probes import probe_attributes
from repro.records.record import Lexicon, Outcome

MFC_MESSAGES = 1024

_DISTANCES = {
    "mfc": correlation.jaccard,
    "mfc_levenshtein": correlation.levenshtein,
    "mfc_normalised_levenshtein": correlation.normalised_levenshtein,
}


def outcome_of(training: CohortTraining, run: int) -> Outcome:
    journal = training.journal
    table = journal.epochs[run].cpu().numpy()
    table = table[np.isfinite(table[:, EPOCH_COLUMNS.index("ce")])]
    epochs = {name: _plain(column) for name, column in zip(EPOCH_COLUMNS, table.T, strict=True)}
    best = int(journal.best_epoch[run])

    metrics, lexicon = {}, None
    if best >= 0:
        # Draws are keyed by the epoch, so this repeats that epoch's evaluation.
        evaluation = evaluate(training.at_best_epoch(run), best)
        meanings = np.array(MEANINGS)[evaluation.categories[0, :, 0].cpu().numpy()]
        corpus = Corpus.cut(evaluation.symbols[0].cpu().numpy(), meanings)
        metrics = {name: values[best] for name, values in epochs.items()} | measure(corpus)
        lexicon = _lexicon(corpus)

    return Outcome(
        failed=bool(journal.failed[run]),
        first_losses=_plain(journal.first_losses[run].cpu().numpy()),
        epochs=epochs,
        reported_epoch=best + 1 if best >= 0 else None,
        metrics=metrics,
        lexicon=lexicon,
    )


def measure(corpus: Corpus) -> dict[str, float | None]:
    measures: dict[str, float | None] = {}
    for attribute, probe in zip(ATTRIBUTES, probe_attributes(corpus), strict=True):
        measures[f"probe_{attribute}"], measures[f"probe_{attribute}_cv"] = probe
    for name, distance in _DISTANCES.items():
        both = correlation.meaning_form_correlation(corpus.head(MFC_MESSAGES), distance)
        measures[name], measures[f"{name}_spearman"] = both
    return measures


def _lexicon(corpus: Corpus) -> Lexicon:
    items, counts = corpus.distinct()
    return Lexicon(
        attributes={name: list(values) for name, values in ATTRIBUTES.items()},
        entries=list(zip(items.meanings.tolist(), items.lists(), counts.tolist(), strict=True)),
    )


def _plain(values: np.ndarray) -> list[float | None]:
    """Each float32 as the shortest decimal that still identifies it."""
    return [float(str(value)) if math.isfinite(value) else None for value in values]

"""Turns a trained run into plain data, with the measures of its language."""

import numpy as np

from repro.data.scenes import ATTRIBUTES, MEANINGS
from repro.games.signaling.evaluation import evaluate
from repro.games.signaling.training import CohortTraining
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
    outcome = training.outcome(run)
    if outcome.reported_epoch is None:
        return outcome
    # Draws are keyed by the epoch, so this repeats that epoch's evaluation.
    evaluation = evaluate(training.at_best_epoch(run), outcome.reported_epoch - 1)
    meanings = np.array(MEANINGS)[evaluation.categories[0, :, 0].cpu().numpy()]
    corpus = Corpus.cut(evaluation.symbols[0].cpu().numpy(), meanings)
    metrics = outcome.metrics | measure(corpus)
    return outcome.model_copy(update={"metrics": metrics, "lexicon": _lexicon(corpus)})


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

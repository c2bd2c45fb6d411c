"""Turns a trained run into plain data, with the measures of its language."""

import numpy as np

from repro.games.signaling.evaluation import evaluate
from repro.games.signaling.training import CohortTraining
from repro.language import correlation
from repro.language.abbreviation import randomisation_test
from repro.language.corpus import Corpus, Floats, Integers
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
    settings, categories = training.cohort.settings, evaluation.categories[0, :, 0].cpu().numpy()
    world = settings.source.world
    corpus = Corpus.cut(evaluation.symbols[0].cpu().numpy(), np.array(world.meanings)[categories])
    metrics = outcome.metrics | measure(corpus, list(world.attributes))
    if settings.category_frequencies == "zipf":
        weights = training.cohort.split.training.target_weights[run].double().cpu().numpy()
        metrics |= abbreviation(corpus, categories, weights)
    lexicon = _lexicon(corpus, world.attributes)
    return outcome.model_copy(update={"metrics": metrics, "lexicon": lexicon})


def measure(corpus: Corpus, attributes: list[str]) -> dict[str, float | None]:
    measures: dict[str, float | None] = {}
    for attribute, probe in zip(attributes, probe_attributes(corpus), strict=True):
        measures[f"probe_{attribute}"], measures[f"probe_{attribute}_cv"] = probe
    for name, distance in _DISTANCES.items():
        both = correlation.meaning_form_correlation(corpus.head(MFC_MESSAGES), distance)
        measures[name], measures[f"{name}_spearman"] = both
    return measures


def abbreviation(corpus: Corpus, categories: Integers, weights: Floats) -> dict[str, float | None]:
    """Over the mean lengths of the categories that were trained on, and met in evaluation."""
    counts = np.bincount(categories, minlength=len(weights))
    kept = (weights > 0) & (counts > 0)
    lengths = np.bincount(categories, corpus.step_counts, len(weights))[kept] / counts[kept]
    shares = weights[kept] / weights[kept].sum()
    tails = randomisation_test(lengths, shares)._asdict()
    return {"l_type": float(lengths.mean()), "l_token": float((lengths * shares).sum()), **tails}


def _lexicon(corpus: Corpus, attributes: dict[str, list[str]]) -> Lexicon:
    items, counts = corpus.distinct()
    return Lexicon(
        attributes=attributes,
        entries=list(zip(items.meanings.tolist(), items.lists(), counts.tolist(), strict=True)),
    )

"""The measures of a trained run's language."""

import numpy as np

from repro.language.abbreviation import randomisation_test
from repro.language.corpus import Corpus, Floats, Integers
from repro.language.correlation import pairs_of
from repro.language.distances import MFC, Convention
from repro.language.held_out import held_out_measures
from repro.language.items import Items
from repro.language.probes import in_sample_probes

MFC_MESSAGES = 1024

_DISTANCES = {
    "mfc": MFC,
    "mfc_levenshtein": Convention("edit"),
    "mfc_normalised_levenshtein": Convention("normalised-edit"),
}


def measure(corpus: Corpus, attributes: list[str]) -> dict[str, float | None]:
    measures: dict[str, float | None] = {}
    for attribute, probe in zip(attributes, in_sample_probes(corpus), strict=True):
        measures[f"probe_{attribute}"], measures[f"probe_{attribute}_cv"] = probe, None
    first = corpus.head(MFC_MESSAGES)
    items = Items.of([*map(tuple, first.lists())], first.meanings)  # with their end marks
    for name, convention in _DISTANCES.items():
        pairs = pairs_of(items, convention)
        measures[name], measures[f"{name}_spearman"] = pairs.pearson(), pairs.spearman()
    return measures | held_out_measures(Items.of_corpus(corpus), attributes)


def abbreviation(corpus: Corpus, categories: Integers, weights: Floats) -> dict[str, float | None]:
    """Over the mean lengths of the categories that were trained on, and met in evaluation."""
    counts = np.bincount(categories, minlength=len(weights))
    kept = (weights > 0) & (counts > 0)
    lengths = np.bincount(categories, corpus.step_counts, len(weights))[kept] / counts[kept]
    shares = weights[kept] / weights[kept].sum()
    tails = randomisation_test(lengths, shares)._asdict()
    return {"l_type": float(lengths.mean()), "l_token": float((lengths * shares).sum()), **tails}

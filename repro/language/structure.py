"""The scores that every run gets, if its messages have meanings."""

import numpy as np

from repro.language import chance, correlation, disentanglement
from repro.language.corpus import Corpus, Floats, without_end_marks
from repro.language.distances import Convention
from repro.language.items import Items

_MOST_MESSAGES = 10_000


def structure_scores(items: Items) -> dict[str, float | None]:
    return {
        "topsim": correlation.topsim(items.within(_MOST_MESSAGES)),
        "topsim_chance": chance.chance_level(items),
        **_disentanglement(items),
    }


def with_vectors(corpus: Corpus, vectors: Floats) -> dict[str, float | None]:
    """topsim takes the Euclidean distance between each message's vectors, on a sample."""
    rows = np.arange(len(vectors))[:, None]
    sample = Items.of(without_end_marks(corpus.lists()), rows).within(chance.MOST_ITEMS)
    chosen = vectors[sample.meanings[:, 0]].astype(float)
    euclids = Convention(meanings="euclidean", numbers=dict(enumerate(chosen.T)))
    places = np.broadcast_to(np.arange(len(chosen))[:, None], chosen.shape)
    return {
        "topsim": correlation.topsim(Items(sample.messages, places, sample.counts), euclids),
        **_disentanglement(Items.of_corpus(corpus)),
    }


def _disentanglement(items: Items) -> dict[str, float | None]:
    return {"posdis": disentanglement.posdis(items), "bosdis": disentanglement.bosdis(items)}

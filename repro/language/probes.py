"""Decision trees that read each attribute from a message's symbol counts."""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from repro.language.corpus import Corpus, Integers, distinct_rows

MAX_DEPTH = 64
FOLDS = 5


class Probe(NamedTuple):
    fitted: float  # accuracy on the tree's own training messages
    cross_validated: float


def probe_attributes(corpus: Corpus) -> list[Probe]:
    """One probe for each attribute. Folds are interleaved: message i is in fold i mod 5."""
    bags, bag_of = distinct_rows(corpus.bags())
    fold_of = np.arange(len(bag_of)) % FOLDS
    probes = []
    for values in corpus.meanings.T:
        # Equal messages become one weighted example, which gives the same tree much sooner.
        counts = np.zeros((FOLDS, len(bags), values.max() + 1), dtype=np.int64)
        np.add.at(counts, (fold_of, bag_of, values), 1)
        everything = counts.sum(axis=0)
        fitted = _correct(bags, everything, everything)
        held_out = sum(_correct(bags, everything - fold, fold) for fold in counts)
        probes.append(Probe(fitted / len(values), held_out / len(values)))
    return probes


def _correct(bags: Integers, training: Integers, test: Integers) -> int:
    """How many test messages a tree gets right. Both sets are counts, [bags, values]."""
    bag, value = np.nonzero(training)
    tree = DecisionTreeClassifier(max_depth=MAX_DEPTH, random_state=0)
    tree.fit(bags[bag], value, sample_weight=training[bag, value])
    return int(test[np.arange(len(bags)), tree.predict(bags)].sum())

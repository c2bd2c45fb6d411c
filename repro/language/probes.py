"""Decision trees that read an attribute from a message."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import sklearn
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from repro.language.codes import Code
from repro.language.corpus import Corpus, Floats, Integers, distinct_rows

MAX_DEPTH = 64
FOLDS = 5
ANYWHERE = -1
MOST_ITEMS, MOST_SYMBOLS, MOST_PLACED, MOST_VALUES = 10_000, 256, 1024, 256

_DENSE = 0.03  # with more of its entries filled, a table is fitted sooner as an array
_Z = 1.645  # one-sided, at 5%


class Features(NamedTuple):
    """How often a message has each symbol, and then whether it has it at each position."""

    table: sparse.csr_matrix  # [messages, features]
    names: Sequence[tuple[int, int]]  # a symbol, and a position from 0 or ANYWHERE

    @classmethod
    def of(cls, messages: Code) -> "Features":
        anywhere = Counter((s, ANYWHERE) for message in messages for s in message)
        placed = Counter((s, at) for message in messages for at, s in enumerate(message))
        names = [
            name
            for name, _ in [*anywhere.most_common(MOST_SYMBOLS), *placed.most_common(MOST_PLACED)]
        ]
        columns = {name: column for column, name in enumerate(names)}
        entries = [
            (row, columns[name])
            for row, message in enumerate(messages)
            for at, symbol in enumerate(message)
            for name in ((symbol, ANYWHERE), (symbol, at))
            if name in columns
        ]
        where = np.array(entries, dtype=np.int32).reshape(-1, 2).T
        ones = np.ones(len(entries), dtype=np.float32)
        return cls(sparse.csr_matrix((ones, where), (len(messages), max(1, len(names)))), names)

    def learnable(self, rows: Integers) -> sparse.csr_matrix:
        """Those rows, less the counts of symbols that have one position there.

        Such a count would tie with its position, and then misread the symbol in another.
        """
        table = self.table[rows]
        symbols, positions = np.array(self.names or [(0, ANYWHERE)]).T
        totals = np.bincount(table.indices, table.data, len(symbols))
        most_placed = np.zeros(symbols.max() + 1)
        np.maximum.at(most_placed, symbols, totals * (positions != ANYWHERE))
        table.data[((positions == ANYWHERE) & (totals == most_placed[symbols]))[table.indices]] = 0
        return table


class Probe(NamedTuple):
    accuracy: float
    baseline: float  # of always guessing the commonest value
    beats_baseline: bool  # by more than luck would, among this many meanings


def folded_probe(
    features: Features,
    values: Integers,
    counts: Integers,
    contexts: Integers,
    enough: float = math.inf,
) -> Probe | None:
    """On contexts that the tree has not seen. A value that has only one cannot be tested.

    Once `enough` items are tested, the other folds are not.
    """
    cells, cell_of = distinct_rows(np.column_stack([contexts, values]))
    contexts_with = np.bincount(cells[:, 1])
    is_testable = contexts_with > 1
    if not 2 <= is_testable.sum() <= MOST_VALUES:
        return None
    (kept,) = np.nonzero(is_testable[values])
    # Dealt value by value, so that each is in several folds.
    lowest = cells[np.unique(cells[:, 0], return_index=True)[1], 1]
    lots = np.random.default_rng(0).permutation(len(lowest))
    fold_of = np.lexsort([lots, lowest]).argsort()[contexts] % FOLDS
    right, depth = 0, max(MAX_DEPTH, 2 * len(contexts_with))  # a level may split off one value
    for fold in np.unique(fold_of[kept]):
        seen, unseen = kept[fold_of[kept] != fold], kept[fold_of[kept] == fold]
        if len(seen) == 0:
            return None
        # Made up for, or holding out more of one value would tilt the tree against it.
        left = np.bincount(cells[np.unique(cell_of[seen]), 1], minlength=len(contexts_with))
        scales = contexts_with[values[seen]] / left[values[seen]]
        weights = counts[seen] * (scales / scales.min())
        tree = fitted_tree(features.learnable(seen), values[seen], weights, max_depth=depth)
        guesses = tree.predict(features.table[unseen], check_input=False)
        right += int(counts[unseen][guesses == values[unseen]].sum())
        if len(tested := kept[fold_of[kept] <= fold]) >= enough:
            break
    total = int(counts[tested].sum())
    baseline = float(np.bincount(values[tested], counts[tested]).max() / total)
    unevenness = ((np.bincount(cell_of[tested], counts[tested]) / total) ** 2).sum()
    luck = _Z * np.sqrt(baseline * (1 - baseline) * unevenness)
    return Probe(right / total, baseline, bool(right / total > baseline + luck))


def contexts_of(meanings: Integers, attribute: int, heeded: Sequence[int]) -> Integers:
    """Numbers the combinations of the other attributes that are heeded.

    Meanings that differ only in the probed one must share a fold: if they share a message too,
    a tree that saw one would always miss the other, and score far below chance.
    """
    others = [place for place in heeded if place != attribute]
    return distinct_rows(meanings[:, others])[1] if others else np.zeros(len(meanings), np.int64)


def in_sample_probes(corpus: Corpus) -> list[float]:
    """Bernard and Mickus's: on symbol counts, and scored on the tree's own messages."""
    bags, bag_of = distinct_rows(corpus.bags())
    probes = []
    for values in corpus.meanings.T:
        # Equal messages become one weighted example, which gives the same tree much sooner.
        examples, example_of = distinct_rows(np.column_stack([bag_of, values]))
        bag, value = examples.T
        tree = fitted_tree(bags[bag], value, np.bincount(example_of), max_depth=MAX_DEPTH)
        probes.append(float((tree.predict(bags)[bag_of] == values).mean()))
    return probes


def fitted_tree(
    table: sparse.csr_matrix | Integers, values: Integers, counts: Integers | Floats, **limits: int
) -> DecisionTreeClassifier:
    if isinstance(table, sparse.csr_matrix) and table.nnz > _DENSE * math.prod(table.shape):
        table = table.toarray()
    unchecked = sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
    with unchecked, quietly():
        return DecisionTreeClassifier(random_state=0, **limits).fit(table, values, counts)


@contextmanager
def quietly() -> Iterator[None]:
    """scikit-learn takes an attribute with many values for a mistake."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield

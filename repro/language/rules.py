"""A small decision tree, written as rules that a person can read."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from repro.language.corpus import Integers
from repro.language.probes import ANYWHERE, Features, fitted_tree

FEWEST_RULES, MOST_RULES = 8, 32

Bounds = dict[int, tuple[int, float]]  # for each feature, the least and most of it


class Rule(NamedTuple):
    condition: str
    value: str
    messages: int  # that meet the condition
    share: float  # of those, that have the value


def rules_for(
    features: Features,
    values: Integers,
    counts: Integers,
    symbols: Sequence[str],
    labels: Sequence[str],
) -> list[Rule]:
    """They speak of positions only if that makes them right more often.

    >>> features, values = Features.of([(), (1, 1), (1,)]), np.array([0, 1, 1])
    >>> for rule in rules_for(features, values, np.array([3, 1, 1]), ["ba"], ["red", "blue"]):
    ...     print(*rule)
    no "ba" red 3 1.0
    has "ba" blue 2 1.0
    """
    leaves = min(max(FEWEST_RULES, len(labels)), MOST_RULES)
    unplaced = sum(at == ANYWHERE for _, at in features.names)
    tables = features.table[:, :unplaced], features.table
    trees = [(fitted_tree(x, values, counts, max_leaf_nodes=leaves), x) for x in tables]
    fitted, _ = max(trees, key=lambda pair: counts[pair[0].predict(pair[1]) == values].sum())
    tree = fitted.tree_
    names = [
        f'"{symbols[symbol - 1]}"' + ("" if at == ANYWHERE else f" at {at + 1}")
        for symbol, at in features.names
    ]

    def guesses(node: int) -> set[int]:
        if tree.children_left[node] < 0:
            return {int(tree.value[node].argmax())}
        return guesses(tree.children_left[node]) | guesses(tree.children_right[node])

    def walk(node: int, bounds: Bounds) -> Iterator[Rule]:
        if len(guesses(node)) == 1:  # any further question would change no answer
            words = [_phrase(names[feature], *within) for feature, within in bounds.items()]
            shares = tree.value[node][0]
            value, count = (
                labels[fitted.classes_[shares.argmax()]],
                round(tree.weighted_n_node_samples[node]),
            )
            yield Rule(" and ".join(words) or "always", value, count, float(np.max(shares)))
            return
        feature, cut = tree.feature[node], math.floor(tree.threshold[node] - 0.25)
        least, most = bounds.get(feature, (0, math.inf))
        yield from walk(tree.children_left[node], bounds | {feature: (least, cut)})
        yield from walk(tree.children_right[node], bounds | {feature: (cut + 1, most)})

    return sorted(walk(0, {}), key=lambda rule: -rule.messages)


def _phrase(name: str, least: int, most: float) -> str:
    if most == 0:
        return f"no {name}"
    if math.isinf(most):
        return f"has {name}" if least == 1 else f"{least} or more {name}"
    return f"exactly {least} {name}" if least == most else f"{least} to {most} {name}"

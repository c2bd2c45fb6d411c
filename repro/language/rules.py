"""A small decision tree on symbol counts, written as rules that a person can read."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from repro.language.corpus import Integers

FEWEST_RULES, MOST_RULES = 8, 32

Bounds = dict[int, tuple[int, float]]  # for each symbol, the least and most of it


class Rule(NamedTuple):
    condition: str
    value: str
    messages: int  # that meet the condition
    share: float  # of those, that have the value


def rules_for(
    bags: Integers, values: Integers, symbols: Sequence[str], labels: Sequence[str]
) -> list[Rule]:
    """`bags` is [messages, symbols].

    >>> rules_for(np.array([[0], [0], [2], [1]]), np.array([0, 0, 1, 1]), ["ba"], ["red", "blue"])
    ... # doctest: +NORMALIZE_WHITESPACE
    [Rule(condition='no "ba"', value='red', messages=2, share=1.0),
     Rule(condition='has "ba"', value='blue', messages=2, share=1.0)]
    """
    leaves = min(max(FEWEST_RULES, len(labels)), MOST_RULES)
    fitted = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(bags, values)
    tree = fitted.tree_

    def guesses(node: int) -> set[int]:
        if tree.children_left[node] < 0:
            return {int(tree.value[node].argmax())}
        return guesses(tree.children_left[node]) | guesses(tree.children_right[node])

    def walk(node: int, bounds: Bounds) -> Iterator[Rule]:
        if len(guesses(node)) == 1:  # any further question would change no answer
            words = [_phrase(symbols[symbol], *within) for symbol, within in bounds.items()]
            shares = tree.value[node][0]
            value, count = labels[fitted.classes_[shares.argmax()]], int(tree.n_node_samples[node])
            yield Rule(" and ".join(words) or "always", value, count, float(np.max(shares)))
            return
        symbol, cut = tree.feature[node], math.floor(tree.threshold[node] - 0.25)
        least, most = bounds.get(symbol, (0, math.inf))
        yield from walk(tree.children_left[node], bounds | {symbol: (least, cut)})
        yield from walk(tree.children_right[node], bounds | {symbol: (cut + 1, most)})

    return sorted(walk(0, {}), key=lambda rule: -rule.messages)


def _phrase(symbol: str, least: int, most: float) -> str:
    if most == 0:
        return f'no "{symbol}"'
    if math.isinf(most):
        return f'has "{symbol}"' if least == 1 else f'{least} or more "{symbol}"'
    return f'exactly {least} "{symbol}"' if least == most else f'{least} to {most} "{symbol}"'

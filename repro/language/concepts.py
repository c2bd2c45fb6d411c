"""Scores that pair symbols with concepts. A concept is one value of one attribute."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.special import log_softmax

from repro.language.codes import lengths_of
from repro.language.corpus import Floats, Integers
from repro.language.items import Items

MOST_FITTED, MOST_LOGITS = 10_000, 20_000_000

_DECAY = 1e-5  # or a perfect code's weights would grow without end
_MOST_STEPS = 1000


def context_independence(items: Items) -> float | None:
    """The mean over concepts of p(symbol | concept) p(concept | symbol), for its commonest symbol.

    >>> meanings = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> context_independence(Items.of([(1, 3), (1, 4), (2, 3), (2, 4)], meanings))
    0.25
    """
    met = _meetings(items).tocoo()
    if met.nnz == 0:
        return None
    products = met.data**2 / met.sum(1)[met.row] / met.sum(0)[met.col]
    most, best = np.zeros((2, met.shape[0]))
    np.maximum.at(most, met.row, met.data)
    np.maximum.at(best, met.row, products * (met.data == most[met.row]))
    return float(best.mean())


def concept_best_matching(items: Items) -> float | None:
    """The share of symbols that the best one-to-one dictionary translates right.

    A message counts as long as its meaning, if that is longer.

    >>> meanings = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> concept_best_matching(Items.of([(1, 3), (1, 4), (2, 3), (2,)], meanings))
    0.875
    """
    met = _meetings(items)
    if met.nnz == 0:
        return None
    # Each concept may also stay unmatched. The solver takes no weight of 0, so all gain 1.
    met.data += 1
    choices = sparse.hstack([met, sparse.eye_array(met.shape[0])], format="csr")
    concepts, symbols = min_weight_full_bipartite_matching(choices, maximize=True)
    places = np.maximum(lengths_of(items.messages, False), items.meanings.shape[1])
    return float(
        (choices[concepts, symbols] - 1).sum() / (places * items.counts.astype(float)).sum()
    )


def tree_reconstruction_error(items: Items) -> float | None:
    """The cross-entropy of a message, in nats, when each position's logits are a sum over concepts.

    Having ended is one more value of a position. None if the fit would be too large.
    """
    has, lengths = _concepts(items), lengths_of(items.messages, False)
    said = np.zeros((lengths.max(), len(lengths)), dtype=np.int64)
    for column, message in zip(said.T, items.messages, strict=True):
        column[: len(message)] = message
    positions = [np.unique(symbols, return_inverse=True)[1] for symbols in said]
    if sum(own.max() + 1 for own in positions) * max(has.shape) > MOST_LOGITS:
        return None
    weights = items.counts / items.counts.mean()
    return sum(_least_loss(has, own, weights) for own in positions if own.any()) / len(weights)


def _least_loss(has: sparse.csr_array, symbols: Integers, weights: Floats) -> float:
    rows, shape = np.arange(len(symbols)), (has.shape[1], symbols.max() + 1)

    def loss_and_gradient(flat: Floats, decay: float) -> tuple[float, Floats]:
        logs = log_softmax(has @ flat.reshape(shape), axis=1)
        errors = np.exp(logs)
        errors[rows, symbols] -= 1
        loss = -(weights * logs[rows, symbols]).sum() + decay / 2 * (flat * flat).sum()
        return float(loss), (has.T @ (errors * weights[:, None])).ravel() + decay * flat

    start, limit = np.zeros(shape).ravel(), {"maxiter": _MOST_STEPS}
    fit = minimize(loss_and_gradient, start, (_DECAY,), "L-BFGS-B", jac=True, options=limit)
    return loss_and_gradient(fit.x, 0)[0]


def _concepts(items: Items) -> sparse.csr_array:
    """[items, concepts] 1 where the item has it."""
    count, width = items.meanings.shape
    concepts = np.unique(items.meanings * width + np.arange(width), return_inverse=True)[1]
    return _bags(concepts.ravel(), np.full(count, width), np.ones(count))


def _meetings(items: Items) -> sparse.csr_array:
    """[concepts, symbols] how often the symbol is said where the concept is meant."""
    symbols = np.array([symbol for message in items.messages for symbol in message], np.int64)
    said = _bags(symbols, lengths_of(items.messages, False), items.counts.astype(float))
    return sparse.csr_array(_concepts(items).T @ said)


def _bags(members: Integers, sizes: Integers, weights: Floats) -> sparse.csr_array:
    entries = weights.repeat(sizes), (np.arange(len(sizes)).repeat(sizes), members)
    return sparse.csr_array(entries, shape=(len(sizes), members.max(initial=0) + 1))

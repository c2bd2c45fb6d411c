"""Reference codes for inputs in order of frequency. None needs training.

A code is a message for each input. Symbols count from 1, and the end mark is left unwritten.
"""

import importlib.util
import itertools
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from repro.language.corpus import Floats, Integers
from repro.stopping import heed_stop

Code = Sequence[tuple[int, ...]]

MONKEYS = 25
LANGUAGES = {"English": "en", "Arabic": "ar", "Russian": "ru", "Spanish": "es"}


def frequencies(count: int, distribution: str = "power") -> Floats:
    """
    >>> (frequencies(3) * 11).round(6).tolist(), frequencies(2, "uniform").tolist()
    ([6.0, 3.0, 2.0], [0.5, 0.5])
    """
    weights = np.ones(count) if distribution == "uniform" else 1 / np.arange(1, count + 1)
    return np.asarray(weights / weights.sum())


def capacity(alphabet: int, max_len: int) -> int:
    """How many messages there are. Both sizes count the end mark."""
    return sum((alphabet - 1) ** symbols for symbols in range(max_len))


def lengths_of(code: Code, end_mark: bool = True) -> Integers:
    return np.array([len(message) + end_mark for message in code])


def optimal_code(count: int, alphabet: int) -> Code:
    """
    >>> optimal_code(5, 3)
    [(), (1,), (2,), (1, 1), (1, 2)]
    """
    by_length = (itertools.product(range(1, alphabet), repeat=n) for n in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(by_length), count))


def visiting_order(shares: Floats, rng: np.random.Generator) -> list[int]:
    """Every input once, drawn by frequency without replacement."""
    return [int(i) for i in np.argsort(rng.exponential(size=len(shares)) / shares)]


@cache
def monkey_codes(
    count: int, alphabet: int, max_len: int, distribution: str = "power"
) -> list[Code]:
    """Each of 25 monkeys types at random for each input in turn, until the message is new."""
    shares = frequencies(count, distribution)
    return [_monkey_code(shares, alphabet, max_len, seed) for seed in range(MONKEYS)]


def natural_codes(count: int) -> dict[str, Code]:
    """There are none without wordfreq, which is large to carry to a machine that is offline."""
    has_words = importlib.util.find_spec("wordfreq") is not None
    return {language: natural_code(language, count) for language in LANGUAGES if has_words}


@cache
def natural_code(language: str, count: int) -> Code:
    """The commonest words that are all letters, with each letter as a symbol."""
    import wordfreq  # it takes a fifth of a second, which most commands need not pay

    listed = wordfreq.iter_wordlist(LANGUAGES[language], "small")
    letters: dict[str, int] = {}
    return [
        tuple(letters.setdefault(letter, len(letters) + 1) for letter in word)
        for word in itertools.islice(filter(str.isalpha, listed), count)
    ]


def _monkey_code(shares: Floats, alphabet: int, max_len: int, seed: int) -> Code:
    rng = np.random.default_rng(seed)

    def new_messages() -> Iterator[tuple[int, ...]]:
        typed = set()
        while True:
            heed_stop()
            for keys in rng.integers(alphabet, size=(len(shares), max_len - 1)).tolist():
                message = tuple(itertools.takewhile(bool, keys))
                if message not in typed:
                    typed.add(message)
                    yield message

    given = dict(zip(visiting_order(shares, rng), new_messages(), strict=False))
    return [given[rank] for rank in range(len(shares))]

"""Every metric of a language, each with its convention, or the reason that it is undefined."""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.stats import entropy

from repro.analysis.language import Language
from repro.language import abbreviation, codes, correlation, disentanglement, topsim
from repro.language.codes import Code
from repro.language.corpus import Corpus, Integers, distinct_rows
from repro.language.probes import FOLDS, probe_attributes
from repro.language.rules import rules_for
from repro.language.symbols import Symbols

EXACT_TOPSIM_ITEMS, TOPSIM_SAMPLE, MANTEL_SAMPLE = 30_000, 10_000, 1000
MFC_SAMPLE, MFC_SYMBOLS = 1024, 4096
PROBE_SAMPLE, PROBE_SYMBOLS, PROBE_VALUES = 10_000, 256, 256
CONTROL_TOKENS = 1_000_000

_SHORT = 16  # symbols; edit distance costs more beyond that
_LENGTHS_REASSIGNED = 200_000_000


class Rule(BaseModel):
    condition: str
    value: str
    messages: int
    share: float


class Scores(BaseModel):
    """None is undefined, and `notes` says why."""

    model_config = ConfigDict(allow_inf_nan=False, validate_assignment=True)

    messages: int
    distinct: int
    symbols: int
    mean_length: float
    mean_steps: float
    entropy: float
    topsim: float | None = None
    topsim_p: float | None = None
    posdis: float | None = None
    bosdis: float | None = None
    mfc: float | None = None
    unigram_entropy: float | None = None
    bigram_entropy: float | None = None
    control_bigram_entropy: float | None = None
    repetition: float | None = None
    control_repetition: float | None = None
    l_type: float | None = None
    l_token: float | None = None
    optimal_l_token: float | None = None
    p_shorter: float | None = None
    p_longer: float | None = None
    probes: dict[str, float | None] = {}
    probe_baselines: dict[str, float] = {}  # always guessing the commonest value
    rules: dict[str, list[Rule]] = {}
    notes: dict[str, str] = {}
    reading: list[str] = []

    def note(self, name: str, value: float | None, convention: str, undefined: str = "") -> None:
        setattr(self, name, value)
        self.notes[name] = convention if value is not None else f"undefined: {undefined}"


def score_language(language: Language) -> Scores:
    counts = Counter(language.messages)
    scores = Scores(
        messages=len(language.messages),
        distinct=len(counts),
        symbols=len(language.symbols),
        mean_length=codes.lengths_of(language.messages, end_mark=False).mean(),
        mean_steps=language.steps.mean(),
        entropy=entropy(list(counts.values()), base=2),
        notes={
            "symbols": "distinct, without the end mark",
            "mean_length": "symbols, without the end mark",
            "mean_steps": "with the end mark",
            "entropy": "of whole messages, in bits; each row counts once",
        },
        reading=list(language.notes),
    )
    for add in _structure, _probes, _symbol_statistics, _abbreviation:
        with warnings.catch_warnings():
            # scikit-learn takes an attribute with many values for a mistake.
            warnings.filterwarnings("ignore", "The number of unique classes")
            add(scores, language)
    return scores


def _sample(language: Language, most: int) -> tuple[Code, Integers, str]:
    """In a shuffled order, which also keeps a sorted file from lining up with the folds."""
    total = len(language.messages)
    rows = np.random.default_rng(0).permutation(total)[:most]
    said = f"a seeded sample of {most:,} messages" if total > most else "all messages"
    return [language.messages[row] for row in rows], language.meanings[rows], said


def _corpus(messages: Code, meanings: Integers, symbols: Sequence[int]) -> Corpus:
    """Of those symbols only, numbered afresh."""
    numbers = {symbol: number for number, symbol in enumerate(symbols, start=1)}
    rows = np.zeros((len(messages), max(map(len, messages)) + 1), dtype=np.int64)
    for row, message in zip(rows, messages, strict=True):
        kept = [numbers[symbol] for symbol in message if symbol in numbers]
        row[: len(kept)] = kept
    return Corpus.cut(rows, meanings)


def _commonest(messages: Code) -> list[int]:
    return [symbol for symbol, _ in Counter(s for m in messages for s in m).most_common()]


def _structure(scores: Scores, language: Language) -> None:
    if not language.attributes:
        for name in "topsim", "topsim_p", "posdis", "bosdis", "mfc":
            scores.note(name, None, "", "there are no meanings")
        return
    messages, meanings = language.messages, language.meanings
    why = "there is one attribute" if meanings.shape[1] == 1 else "no message differs from another"
    by_position, by_symbol = disentanglement.posdis, disentanglement.bosdis
    scores.note(
        "posdis", by_position(messages, meanings), "having ended is a value of a position", why
    )
    scores.note("bosdis", by_symbol(messages, meanings), "without the end mark", why)

    why, said = "one of the two distances never varies", "all messages"
    cost = max(1, scores.mean_length / _SHORT)
    items = len(topsim.distinct_items(messages, meanings)[0])
    if items < scores.messages:
        scores.reading.append(
            f"The {scores.messages:,} rows hold {items:,} distinct pairs of message and meaning. "
            "Copies count as rows, which raises topsim and the probes even for a holistic language."
        )
    if items * cost > EXACT_TOPSIM_ITEMS:
        messages, meanings, said = _sample(language, int(TOPSIM_SAMPLE / cost))
    how = f"Spearman, of Levenshtein with Hamming distance; all pairs of {said}"
    scores.note("topsim", topsim.topsim(messages, meanings), how, why)
    messages, meanings, said = _sample(language, MANTEL_SAMPLE)
    p = None if scores.topsim is None else topsim.mantel_test(messages, meanings)
    scores.note("topsim_p", p, f"{topsim.PERMUTATIONS} shuffles of the meanings of {said}", why)

    messages, meanings, said = _sample(language, MFC_SAMPLE)
    if len(symbols := _commonest(messages)) > MFC_SYMBOLS:
        scores.note("mfc", None, "", f"there are over {MFC_SYMBOLS} symbols")
        return
    corpus = _corpus(messages, meanings, symbols)
    mfc = correlation.meaning_form_correlation(corpus, correlation.jaccard).pearson
    how = f"Pearson, of Jaccard (with end marks) with Hamming distance; {said}"
    scores.note("mfc", mfc, how, why)


def _probes(scores: Scores, language: Language) -> None:
    messages, meanings, said = _sample(language, PROBE_SAMPLE)
    symbols = _commonest(messages)[:PROBE_SYMBOLS]
    corpus, names = _corpus(messages, meanings, symbols), [language.symbols[s - 1] for s in symbols]
    for column, (name, labels) in zip(meanings.T, language.attributes.items(), strict=True):
        scores.probes[name] = None
        scores.probe_baselines[name] = float(np.bincount(column).max() / len(column))
        if symbols and len(messages) >= FOLDS and 2 <= len(labels) <= PROBE_VALUES:
            (probe,) = probe_attributes(Corpus(corpus.messages, column[:, None]))
            scores.probes[name] = probe.cross_validated
            found = rules_for(corpus.bags()[:, 1:], column, names, labels)
            scores.rules[name] = [Rule(**rule._asdict()) for rule in found]
    counted = (
        "symbol" if len(symbols) < PROBE_SYMBOLS else f"the {PROBE_SYMBOLS} commonest symbols'"
    )
    how = f"a decision tree on {counted} counts, cross-validated in {FOLDS} folds of {said}"
    needs = f"; it needs {FOLDS} messages, a symbol, and 2 to {PROBE_VALUES} values"
    scores.notes["probes"] = how + needs * (None in scores.probes.values())


def _symbol_statistics(scores: Scores, language: Language) -> None:
    own, why = Symbols.of(language.messages).statistics(), "no message has two symbols"
    scores.note("unigram_entropy", own.unigram_entropy, "in bits", "there are no symbols")
    scores.note("bigram_entropy", own.bigram_entropy, "in bits", why)
    scores.note("repetition", own.repetition, "the share of bigrams that repeat a symbol", why)
    messages, _, said = _sample(language, int(CONTROL_TOKENS / max(scores.mean_length, 1)))
    control, how = Symbols.of(messages).control_statistics(), f"with the symbols of {said} shuffled"
    scores.note("control_bigram_entropy", control.bigram_entropy, how, why)
    scores.note("control_repetition", control.repetition, how, why)


def _abbreviation(scores: Scores, language: Language) -> None:
    if (shares := language.frequencies) is None:
        for name in "l_type", "l_token", "optimal_l_token", "p_shorter", "p_longer":
            scores.note(name, None, "", "there are no frequencies")
        return
    # An input is a meaning, however many rows it has, or the test would count it many times.
    inputs = distinct_rows(language.meanings)[1] if language.attributes else np.arange(len(shares))
    weights = np.where(np.bincount(inputs, shares)[inputs] > 0, shares, 1)
    lengths = np.bincount(inputs, weights * language.steps) / np.bincount(inputs, weights)
    shares = np.bincount(inputs, shares).astype(float)
    scores.note("l_type", lengths.mean(), f"with the end mark, over {len(shares):,} inputs")
    scores.note("l_token", float(lengths @ shares), "the same, weighted by frequency")
    optimal = None
    if scores.symbols >= 2:
        code = codes.optimal_code(len(shares), scores.symbols + 1)
        optimal = float(codes.lengths_of(code) @ np.sort(shares)[::-1])
    how = "of the shortest code with these symbols"
    scores.note("optimal_l_token", optimal, how, "there are fewer than two symbols")
    count = min(abbreviation.REASSIGNMENTS, _LENGTHS_REASSIGNED // len(shares))
    for name, p in abbreviation.randomisation_test(lengths, shares, count)._asdict().items():
        scores.note(name, p, f"of {count:,} reassignments of the lengths, ties included")

"""Every metric of a language, each with its convention, or the reason that it is undefined."""

from collections import Counter

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.stats import entropy

from repro.analysis.language import Language
from repro.language import (
    abbreviation,
    chance,
    codes,
    correlation,
    disentanglement,
    distances,
    probes,
)
from repro.language.corpus import Floats, distinct_rows
from repro.language.items import Items
from repro.language.rules import rules_for
from repro.language.symbols import Symbols

EXACT_TOPSIM_ITEMS, TOPSIM_SAMPLE, QUANTITY_SAMPLE = 30_000, 10_000, 2000
MFC_SAMPLE, MFC_SYMBOLS = 1024, 4096
CONTROL_TOKENS = 1_000_000

_SHORT = 16  # symbols; edit distance costs more beyond that
_LENGTHS_REASSIGNED = 200_000_000
_NO_MEANINGS = "there are no meanings"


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
    topsim_chance: float | None = None
    topsim_p: float | None = None
    posdis: float | None = None
    bosdis: float | None = None
    mfc: float | None = None
    mfc_chance: float | None = None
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
    items = Items.of(language.messages, language.meanings, language.counts)
    counts: Counter[tuple[int, ...]] = Counter()
    for message, count in zip(items.messages, items.counts.tolist(), strict=True):
        counts[message] += count
    scores = Scores(
        messages=items.total,
        distinct=len(counts),
        symbols=len(items.symbols()),
        mean_length=np.average(codes.lengths_of(items.messages, False), weights=items.counts),
        mean_steps=np.average(language.steps, weights=language.counts),
        entropy=entropy(list(counts.values()), base=2),
        notes={
            "symbols": "distinct, without the end mark",
            "mean_length": "symbols, without the end mark",
            "mean_steps": "with the end mark",
            "entropy": "of whole messages, in bits",
        },
        reading=list(language.notes),
    )
    _disentanglement(scores, language, items)
    heeded = items.heeded() if language.attributes else []
    _correlations(scores, language, items, heeded)
    _probes(scores, language, items, heeded)
    _symbol_statistics(scores, items)
    _abbreviation(scores, language)
    return scores


def _which(sample: Items, whole: Items) -> str:
    return "all messages" if sample is whole else f"a seeded sample of {sample.total:,} messages"


def _disentanglement(scores: Scores, language: Language, items: Items) -> None:
    why = "it needs two attributes that vary, and messages that do"
    if language.quantities:
        why = "it needs categories, and some attributes are quantities"
    for name, score, how in (
        ("posdis", disentanglement.posdis, "having ended is a value of a position"),
        ("bosdis", disentanglement.bosdis, "without the end mark"),
    ):
        value = None if language.quantities else score(items)
        scores.note(name, value, how, why if language.attributes else _NO_MEANINGS)


def _correlations(scores: Scores, language: Language, items: Items, heeded: list[int]) -> None:
    for name in "topsim", "topsim_chance", "topsim_p", "mfc", "mfc_chance":
        why = "one of the two distances never varies" if language.attributes else _NO_MEANINGS
        scores.note(name, None, "", why)
    if not language.attributes:
        return
    quantities = language.quantities
    kind = {0: "Hamming", len(language.attributes): "Euclidean"}.get(len(quantities), "Gower")

    def correlated(form: Floats, some: Items) -> correlation.Correlation:
        apart = distances.between_meanings(some.meanings, quantities)
        return correlation.correlate(form, apart, some.counts)

    if quantities:
        some = items.within(QUANTITY_SAMPLE)
        value = correlated(distances.edit_distances(some.messages), some).spearman
    else:
        cost = max(1, scores.mean_length / _SHORT)
        is_exact = len(items.counts) * cost <= EXACT_TOPSIM_ITEMS
        some = items if is_exact else items.sample(int(TOPSIM_SAMPLE / cost))
        value = correlation.topsim(some)
    few = items.within(chance.MOST_ITEMS)
    shuffles = f"shuffles of whole meanings, in {_which(few, items)}"
    if value is not None:
        how = f"Spearman, of Levenshtein with {kind} distance; all pairs of {_which(some, items)}"
        shuffled, why = chance.shuffled_topsim(few, quantities), "the sample's distances never vary"
        scores.note("topsim", value, how)
        scores.note("topsim_chance", shuffled.chance, f"its mean over {shuffles}", why)
        how = f"of {chance.SHUFFLES} such shuffles"
        if len(heeded) < len(language.attributes):
            how += ", without the attributes that change no message"
            reduced = Items.of(few.messages, few.meanings[:, heeded], few.counts)
            own = {heeded.index(place): x for place, x in quantities.items() if place in heeded}
            shuffled = chance.shuffled_topsim(reduced, own)
        scores.note("topsim_p", shuffled.p, how, why)

    some = items.within(MFC_SAMPLE)
    if len(some.symbols()) > MFC_SYMBOLS:
        for name in "mfc", "mfc_chance":
            scores.note(name, None, "", f"there are over {MFC_SYMBOLS} symbols")
        return
    corpus = distances.with_end_marks(some.messages, some.meanings)
    if (value := correlated(distances.jaccard(corpus), some).pearson) is not None:
        how = f"Pearson, of Jaccard (with end marks) with {kind} distance; {_which(some, items)}"
        level, why = chance.mfc_chance(few, quantities), "the sample's distances never vary"
        scores.note("mfc", value, how)
        scores.note("mfc_chance", level, f"its mean over {shuffles}", why)


def _probes(scores: Scores, language: Language, items: Items, heeded: list[int]) -> None:
    some = items.within(probes.MOST_ITEMS)
    features = probes.Features.of(some.messages if language.attributes else [])
    for place, (name, labels) in enumerate(language.attributes.items()):
        values, probe = some.meanings[:, place], None
        is_readable = bool(features.names) and place not in language.quantities
        if is_readable:
            contexts = probes.contexts_of(some.meanings, place, heeded)
            probe = probes.folded_probe(features, values, some.counts, contexts)
        commonest = float(np.bincount(values, some.counts).max() / some.total)
        scores.probes[name] = probe.accuracy if probe else None
        scores.probe_baselines[name] = probe.baseline if probe else commonest
        # Rules fit anything. Those of a lone attribute claim no more than its lexicon does.
        is_lone = len(language.attributes) == 1 and 2 <= len(labels) <= probes.MOST_VALUES
        if is_readable and (is_lone or (probe and probe.beats_baseline)):
            found = rules_for(features, values, some.counts, language.symbols, labels)
            scores.rules[name] = [Rule(**rule._asdict()) for rule in found]
    how = (
        "a decision tree on symbols' counts and positions, tested on meanings that it has not "
        f"seen; {_which(some, items)}"
    )
    needs = (
        f"; it needs a symbol, and 2 to {probes.MOST_VALUES} categories that each occur with "
        "several values of the other attributes"
    )
    scores.notes["probes"] = how + needs * (None in scores.probes.values())


def _symbol_statistics(scores: Scores, items: Items) -> None:
    own, why = Symbols.of(items.messages, items.counts).statistics(), "no message has two symbols"
    scores.note("unigram_entropy", own.unigram_entropy, "in bits", "there are no symbols")
    scores.note("bigram_entropy", own.bigram_entropy, "in bits", why)
    scores.note("repetition", own.repetition, "the share of bigrams that repeat a symbol", why)
    some = items.sample(int(CONTROL_TOKENS / max(scores.mean_length, 1)))
    control = Symbols.of(some.rows()).control_statistics()
    how = f"with the symbols of {_which(some, items)} shuffled"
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
    if len(language.symbols) >= 2:
        code = codes.optimal_code(len(shares), len(language.symbols) + 1)
        optimal = float(codes.lengths_of(code) @ np.sort(shares)[::-1])
    how = "of the shortest code with these symbols"
    scores.note("optimal_l_token", optimal, how, "there are fewer than two symbols")
    count = min(abbreviation.REASSIGNMENTS, _LENGTHS_REASSIGNED // len(shares))
    for name, p in abbreviation.randomisation_test(lengths, shares, count)._asdict().items():
        scores.note(name, p, f"of {count:,} reassignments of the lengths, ties included")

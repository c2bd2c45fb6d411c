"""The scores that set messages against their meanings."""

from collections.abc import Callable
from dataclasses import replace

from repro.analysis.case import Case, Found
from repro.language import chance, concepts, correlation, disentanglement, information
from repro.language.codes import lengths_of
from repro.language.distances import MFC, Convention
from repro.language.items import Items

EXACT_TOPSIM_ITEMS, TOPSIM_SAMPLE, QUANTITY_SAMPLE, MFC_SAMPLE = 30_000, 10_000, 2000, 1024

_SHORT = 16  # symbols; edit distance costs more beyond that
_NAMES = {"edit": "Levenshtein", "normalised-edit": "normalised Levenshtein"}
_NO_SYMBOLS = "there are no symbols"


def topsim(case: Case) -> Found:
    convention, items = case.chosen, case.items
    if convention.is_continuous:
        some = items.within(QUANTITY_SAMPLE)
    else:
        cost = max(1, lengths_of(items.messages, False).mean() / _SHORT)
        is_exact = len(items.counts) * cost <= EXACT_TOPSIM_ITEMS
        some = items if is_exact else items.sample(int(TOPSIM_SAMPLE / cost))
    how = f"{_in_words(convention)}; all pairs of {case.which(some)}"
    return Found(correlation.topsim(some, convention), how, _why(convention))


def topsim_chance(case: Case) -> Found:
    return _chance(case, case.chosen, lambda items: items)


def topsim_p(case: Case) -> Found:
    convention, heeded = case.chosen, case.items.heeded()
    few = case.items.within(chance.MOST_TESTED)
    how = f"of {chance.SHUFFLES} shuffles of whole meanings, in {case.which(few)}"
    if len(heeded) < len(case.language.attributes):
        how += ", without the attributes that change no message"
        few = Items.of(few.messages, few.meanings[:, heeded], few.counts)
        own = {heeded.index(p): x for p, x in convention.numbers.items() if p in heeded}
        convention = replace(convention, numbers=own)
    return Found(chance.mantel_p(few, convention), how, _why(convention))


def mfc(case: Case) -> Found:
    some, convention = case.items.within(MFC_SAMPLE), _of_mfc(case)
    how = f"{_in_words(convention)}, with end marks; {case.which(some)}"
    return Found(correlation.topsim(some.with_end_marks(), convention), how, _why(convention))


def mfc_chance(case: Case) -> Found:
    return _chance(case, _of_mfc(case), Items.with_end_marks)


def posdis(case: Case) -> Found:
    return _gap(disentanglement.posdis(case.items), "having ended is a value of a position")


def bosdis(case: Case) -> Found:
    return _gap(disentanglement.bosdis(case.items), "without the end mark")


def mutual_information(case: Case) -> tuple[Found, Found]:
    found = information.information(case.items)
    return (
        Found(found.mutual, "of whole messages with whole meanings, in bits"),
        Found(
            found.normalised,
            "that, over their mean entropy; 1 if neither repeats",
            "nothing varies",
        ),
    )


def ami(case: Case) -> Found:
    some = case.items.sample(information.MOST_ADJUSTED)
    how = f"nmi, adjusted for chance; {case.which(some)}"
    why = "chance would give as much, as when no message or meaning is repeated"
    return Found(information.adjusted_information(some), how, why)


def context_independence(case: Case) -> Found:
    how = "by counts of symbols, so a perfect code of k attributes has 1/k^2"
    return Found(concepts.context_independence(case.items), how, _NO_SYMBOLS)


def cbm(case: Case) -> Found:
    how = "concept best matching, of symbols with attributes' values"
    return Found(concepts.concept_best_matching(case.items), how, _NO_SYMBOLS)


def tre(case: Case) -> Found:
    some = case.items.within(concepts.MOST_FITTED)
    how = f"additive, as nats of cross-entropy for a message; 0 is best; {case.which(some)}"
    why = "there are too many positions, symbols and values to fit"
    return Found(concepts.tree_reconstruction_error(some), how, why)


def _of_mfc(case: Case) -> Convention:
    return replace(case.usual, messages=MFC.messages, correlation=MFC.correlation)


def _chance(case: Case, convention: Convention, prepared: Callable[[Items], Items]) -> Found:
    few = case.items.within(chance.MOST_ITEMS)
    how = f"its mean over shuffles of whole meanings, in {case.which(few)}"
    return Found(chance.chance_level(prepared(few), convention), how, _why(convention))


def _gap(value: float | None, how: str) -> Found:
    return Found(value, how, "it needs two attributes that vary, and messages that do")


def _in_words(convention: Convention) -> str:
    form = _NAMES.get(convention.messages, convention.messages.title())
    return (
        f"{convention.correlation.title()}, of {form} with {convention.meanings.title()} distance"
    )


def _why(convention: Convention) -> str:
    zeros = ", or a meaning is all zeros" * (convention.meanings == "cosine")
    return f"one of the two distances never varies{zeros}"

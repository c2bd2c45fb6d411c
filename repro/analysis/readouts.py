"""How well each attribute can be read from the messages, and by which rules."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from repro.analysis.case import Case
from repro.analysis.scores import Rule
from repro.language import probes
from repro.language.rules import rules_for

ENOUGH_TESTED = 1900  # items; a fifth of the most, less what uneven folds may lack


def readouts(case: Case, pool: Executor) -> tuple[dict[str, Any], str]:
    """The fields of `Scores`, and a note on them."""
    language, some = case.language, case.items.within(probes.MOST_ITEMS)
    heeded = case.items.heeded() if language.attributes else []
    features = probes.Features.of(some.messages if language.attributes else [])

    def read(place: int, labels: list[str]) -> tuple[float | None, float, list[Rule] | None]:
        values = some.meanings[:, place]
        commonest = float(np.bincount(values, some.counts).max() / some.total)
        if not features.names or place in language.quantities:
            return None, commonest, None
        contexts = probes.contexts_of(some.meanings, place, heeded)
        probe = probes.folded_probe(features, values, some.counts, contexts, ENOUGH_TESTED)
        # Rules fit anything. Those of a lone attribute claim no more than its lexicon does.
        is_lone = len(language.attributes) == 1 and 2 <= len(labels) <= probes.MOST_VALUES
        rules = None
        if is_lone or (probe and probe.beats_baseline):
            fitted = rules_for(features, values, some.counts, language.symbols, labels)
            rules = [Rule(**rule._asdict()) for rule in fitted]
        return (probe.accuracy, probe.baseline, rules) if probe else (None, commonest, rules)

    with probes.quietly():  # filters are the process's, so threads could undo one another's
        each = pool.map(read, range(len(language.attributes)), language.attributes.values())
        found = dict(zip(language.attributes, each, strict=True))
    accuracies = {name: own[0] for name, own in found.items()}
    how = (
        "a decision tree on symbols' counts and positions, tested on meanings that it has not "
        f"seen; {case.which(some)}"
    )
    needs = (
        f"; it needs a symbol, and 2 to {probes.MOST_VALUES} categories that each occur with "
        "several values of the other attributes"
    )
    fields = {
        "probes": accuracies,
        "probe_baselines": {name: own[1] for name, own in found.items()},
        "rules": {name: own[2] for name, own in found.items() if own[2] is not None},
    }
    return fields, how + needs * (None in accuracies.values())

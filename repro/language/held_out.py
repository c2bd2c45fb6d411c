"""The measures of a signaling run that repeated messages cannot inflate."""

from collections.abc import Iterable

from repro.language.chance import chance_level
from repro.language.distances import MFC
from repro.language.items import Items
from repro.language.probes import MOST_ITEMS, Features, contexts_of, folded_probe


def held_out_measures(items: Items, attributes: Iterable[str]) -> dict[str, float | None]:
    """They need only a record's lexicon, so older records can be given them."""
    some, found = items.within(MOST_ITEMS), dict[str, float | None]()
    features, places = Features.of(some.messages), range(some.meanings.shape[1])
    for place, name in enumerate(attributes):
        values, contexts = some.meanings[:, place], contexts_of(some.meanings, place, places)
        probe = folded_probe(features, values, some.counts, contexts)
        found[f"probe_{name}_cv"] = probe.accuracy if probe else None
    return found | {"mfc_chance": chance_level(items.with_end_marks(), MFC)}

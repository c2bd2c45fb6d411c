"""The Zipf game's own parts of a report."""

from collections.abc import Iterator

from repro.report.findings import Headline, Item, Note
from repro.report.results import Results
from repro.report.verdicts import comparison_table, tally
from repro.report.zipf import tables
from repro.report.zipf.charts import MAX_LINES, all_charts
from repro.report.zipf.runs import SIGNIFICANT, cells

_METHOD = (
    "A run is reported at its last epoch, and is successful if it gets over {threshold} of the "
    "inputs across. Means are over successful runs; low and high bound L_token's 95% interval. "
    "Lengths count the end mark, except in natural languages."
)
_TEST = (
    "Shorter and longer count the successful runs whose L_token is in that tail of the "
    f"randomisation test, at p < {SIGNIFICANT}. The pooled test takes each rank's mean length over "
    f"them, at p < {tables.POOLED_SIGNIFICANT}."
)
_SMALLER = (
    "This game is smaller than the papers', so its trained codes are judged only on the claims. "
    "The values compared are those that need no training, computed at N = 1000."
)
_WORDS = "Natural languages come from wordfreq's lists (CC BY-SA), not from the papers' own."


def codes(results: Results) -> Iterator[Item]:
    shares = {f"{100 * float(r.settings['success_accuracy']):g}%" for r in results.records}
    yield from map(Note, [_METHOD.format(threshold=" or ".join(sorted(shares))), _TEST, _WORDS])
    yield tables.summary_table(results.runs, results.axes)
    yield tables.pooled_table(results.records, results.runs, results.axes)
    yield from all_charts(results.records, results.runs, results.axes)


def papers_lengths(results: Results) -> Iterator[Item]:
    comparisons = tables.compare(results.runs, results.study, results.profile)
    yield from comparisons
    yield Headline(tally(comparisons, results.profile, "the comparable"), leads=True)
    for name, title in results.paper.titles.items():
        yield comparison_table(name, title, [c for c in comparisons if c.table == name])
    if results.runs["n_inputs"].max() < tables.PAPERS_INPUTS:
        yield Note(_SMALLER)
    compared = {c.table for c in comparisons if c.is_trained and c.ours.value is not None}
    for source in results.paper.sources:
        for table in compared.intersection(source.tables):
            if departures := departures_of(results, table):
                yield Note(f"These runs depart from {source.name}: {', '.join(departures)}.")


def departures_of(results: Results, table: str) -> list[str]:
    """A record from before a setting existed has it as the papers do."""
    return [
        f"{name} = {ours} (theirs: {' or '.join(map(str, theirs))})"
        for name, theirs in results.paper.theirs[table].items()
        for ours in sorted({r.settings.get(name, theirs[0]) for r in results.records} - {*theirs})
    ]


def symbols(results: Results) -> Iterator[Item]:
    yield tables.symbol_table(results.runs, results.axes)
    if len(list(cells(results.runs, results.axes))) <= MAX_LINES:
        yield tables.message_table(results.records, results.runs, results.axes)

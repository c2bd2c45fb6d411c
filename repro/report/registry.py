"""Makes a study's findings from the pieces that its layout names."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from repro.records.record import Record
from repro.report import (
    charts,
    claims,
    compositionality,
    effects,
    lexicon,
    populations,
    signaling,
    summary,
    values,
    word_order,
)
from repro.report.agreement import agreement
from repro.report.colour.tables import colour, with_efficiency
from repro.report.findings import Chart, Findings, Gallery, Headline, Item, Note
from repro.report.paper import paper_of
from repro.report.results import Results, Survey
from repro.report.runs import outcomes_line, table_of
from repro.report.tables import Table
from repro.report.verdicts import Claim, Comparison
from repro.report.zipf import pieces, runs, untrained

PIECES: dict[str, Callable[[Results], Iterable[Item]]] = {
    "summary": summary.summary,
    "effects": effects.effects,
    "curves": charts.learning_curves,
    "lexicon": lexicon.best_runs_language,
    "cross-play": populations.cross_play,
    "values": values.papers_values,
    "claims": claims.papers_claims,
    # What only one paper has.
    "permutations": signaling.permutation_tests,
    "conventions": signaling.conventions,
    "rates": signaling.convergence_by_rate,
    "own-pictures": signaling.own_pictures,
    "codes": pieces.codes,
    "lengths": pieces.papers_lengths,
    "symbols": pieces.symbols,
    "untrained": untrained.untrained,
    "compositionality": compositionality.compositionality,
    "compositionality-values": compositionality.reported_values,
    "colour": colour,
    "word-order": word_order.word_order,
}
DERIVED: dict[str, Callable[[Sequence[Record], pd.DataFrame], pd.DataFrame]] = {
    "codes": runs.with_code_statistics,
    "parts": compositionality.with_parts,
    "efficiency": with_efficiency,
}


def results_of(records: Sequence[Record], survey: Survey | None = None) -> Results:
    paper = paper_of(records[0].game)
    table = table_of(records, paper)
    return Results(
        records, paper, DERIVED[paper.derived](records, table) if paper.derived else table, survey
    )


def findings_of(records: Sequence[Record], survey: Survey | None = None) -> Findings:
    results = results_of(records, survey)
    paper, layout = results.paper, results.layout
    items = [item for name in layout.show for item in PIECES[name](results)]
    lines = [item for item in items if isinstance(item, Headline)]
    outcomes = [outcomes_line(results.runs, paper.success)] if paper.trains else []
    headline = [
        *(h.text for h in lines if h.leads),
        *outcomes,
        *(h.text for h in lines if not h.leads),
    ]
    notes = [*paper.notes, *layout.notes, *(item.text for item in items if isinstance(item, Note))]
    comparisons = [_explained(item, results) for item in items if isinstance(item, Comparison)]
    return Findings(
        headline=" ".join(headline),
        notes=notes + [f"The game is that of {source.citation}" for source in paper.sources],
        runs=results.runs,
        claims=[item for item in items if isinstance(item, Claim)],
        comparisons=comparisons,
        tables=[item for item in items if isinstance(item, Table)],
        charts=[*agreement(comparisons), *(item for item in items if isinstance(item, Chart))],
        galleries=[item for item in items if isinstance(item, Gallery)],
    )


def _explained(found: Comparison, results: Results) -> Comparison:
    if found.ours.value is None:
        return found._replace(cause="No run of that setup is here, or too few converged.")
    settings = results.records[0].settings
    known = (
        cause.text
        for cause in results.paper.causes
        if cause.profile == results.profile
        and found.metric in cause.metrics
        and found.setup.startswith(cause.setup)
        and all(settings.get(name, value) == value for name, value in cause.settings.items())
    )
    return found._replace(cause=next(known, "The cause is not known."))

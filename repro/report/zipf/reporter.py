"""Chooses what to say about a study of the Zipf game."""

from collections.abc import Sequence

from repro.records.record import Record
from repro.report.claims import claim_tables
from repro.report.findings import Findings
from repro.report.runs import axes_of, outcomes_line
from repro.report.verdicts import JUDGED_PROFILES, tally
from repro.report.zipf import tables
from repro.report.zipf.charts import MAX_LINES, all_charts
from repro.report.zipf.claims import trained_claims
from repro.report.zipf.runs import SIGNIFICANT, cells, channels, run_table

_METHOD = (
    "A run is reported at its last epoch, and is successful if it gets over {threshold} of the "
    "inputs across. Means are over successful runs; low and high bound L_token's 95% interval. "
    "Lengths count the end mark, except in natural languages."
)
_TEST = (
    "Shorter and longer count the successful runs whose L_token is in that tail of the "
    f"randomisation test, at p < {SIGNIFICANT}."
)
_SMALLER = (
    "This game is smaller than the papers', so its trained codes are judged only on the claims. "
    "The values compared are those that need no training, computed at N = 1000."
)
_WORDS = "Natural languages come from wordfreq's lists (CC BY-SA), not from the papers' own."


def report_zipf(records: Sequence[Record]) -> Findings:
    runs, axes = run_table(records), axes_of(records)
    study, profile = records[0].study, records[0].profile
    thresholds = sorted({f"{100 * float(r.settings['success_accuracy']):g}%" for r in records})
    notes = [_METHOD.format(threshold=" or ".join(thresholds)), _TEST, _WORDS]
    headline, found = outcomes_line(runs, "succeeded"), [tables.summary_table(runs, axes)]

    comparisons = []
    if study in ("zipf", "zipf-2019"):
        comparisons = tables.compare(runs, study, profile)
        found += tables.paper_tables(comparisons)
        headline = f"{tally(comparisons, profile, 'the comparable')} {headline}"
        notes += [_SMALLER] if runs["n_inputs"].max() < tables.PAPERS_INPUTS else []
    if study == "zipf" and set(axes) <= {"agents"}:
        verdicts, effects = claim_tables(trained_claims(runs, next(channels(runs))[0]), profile)
        found += [verdicts, effects]
        if profile in JUDGED_PROFILES:
            supported = (verdicts.frame["verdict"] == "supported").sum()
            headline += f" {supported} of {len(verdicts.frame)} claims on training are supported."
    found.append(tables.symbol_table(runs, axes))
    if len(list(cells(runs, axes))) <= MAX_LINES:
        found.append(tables.message_table(records, runs, axes))
    return Findings(headline, notes, runs, comparisons, found, all_charts(records, runs, axes))

"""Chooses what to say about a study of the signaling game."""

from collections.abc import Sequence

from repro.records.record import Record
from repro.report.findings import Findings, counted
from repro.report.signaling import charts, tables
from repro.report.signaling.runs import CONVERGED_CE, DESIGN, run_table, select, tabulated
from repro.report.verdicts import tally

DESIGN_CELLS = 112

_METHOD = (
    f"A run is reported at its epoch of highest c.e. (ce), and has converged (cvg) if that is "
    f"{CONVERGED_CE} or more. Means are over converged runs; low and high bound a 95% interval."
)
_NOTATION = (
    "P is pretraining, F a frozen encoder, A adversarial sampling, H the entropy term, "
    "C confidence rewards and B the baseline; n counts the runs behind a value."
)


def report_signaling(records: Sequence[Record]) -> Findings:
    runs, profile = run_table(records), records[0].profile
    axes = list(dict.fromkeys(axis for record in records for axis in record.axes))
    headline = f"{(runs['converged'] == 'yes').sum()} of {counted(len(runs), 'run')} converged."
    if failed := (runs["failed"] == "yes").sum():
        headline += f" {failed} failed, with weights that were no longer finite."

    is_design_grid = records[0].study == "signaling" and set(axes) <= set(DESIGN)
    if not is_design_grid:
        curves = charts.learning_curves(records, runs, axes)
        return Findings(headline, [_METHOD], runs, [], [tables.summary_table(runs, axes)], [curves])

    comparisons = tables.compare(runs, profile)
    left_out = select(runs, {"confidence": "yes", "baseline": "yes"})
    notes = [
        _METHOD,
        _NOTATION,
        f"As in the paper, the tables and figures leave out the {len(left_out)} runs with both "
        f"+C and +B; {(left_out['converged'] == 'yes').sum()} of them converged.",
    ]
    if (cells := len(runs.groupby(DESIGN))) < DESIGN_CELLS:
        headline += f" Only {cells} of the {DESIGN_CELLS} design cells have a run."
    return Findings(
        headline=f"{tally(comparisons, profile)} {headline}",
        notes=notes,
        runs=runs,
        comparisons=comparisons,
        tables=[*tables.paper_tables(comparisons), tables.permutation_table(runs)],
        charts=[
            charts.agreement(comparisons),
            charts.learning_curves(records, tabulated(runs), DESIGN),
        ],
    )

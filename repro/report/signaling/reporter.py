"""Chooses what to say about a study of the signaling game."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from repro.records.record import Record
from repro.report.claims import claim_tables
from repro.report.findings import Findings
from repro.report.runs import axes_of, only_converged, outcomes_line
from repro.report.signaling import charts, claims, effects, lexicon, tables
from repro.report.signaling.runs import CONVERGED_CE, DESIGN, run_table, select, tabulated
from repro.report.verdicts import tally

DESIGN_CELLS = 112

_METHOD = (
    f"A run is reported at its epoch of highest c.e. (ce), and has converged (cvg) if that is "
    f"{CONVERGED_CE} or more. Means are over converged runs; low and high bound a 95% interval."
)
_FEW_PICTURES = (
    "Evaluation draws again and again from the fifth of each category that was held out. With few "
    "pictures, its metrics rest on few, and even cross-validated probes have seen them."
)
_NOTATION = (
    "P is pretraining, F a frozen encoder, A adversarial sampling, H the entropy term, "
    "C confidence rewards and B the baseline; n counts the runs, or pairs of runs, behind a value."
)


def report_signaling(records: Sequence[Record]) -> Findings:
    runs, study = run_table(records), records[0].study
    axes, headline = axes_of(records), outcomes_line(runs, "converged")

    if study == "signaling" and set(axes) <= set(DESIGN) and _has_papers_pictures(records[0]):
        return _with_lexicon(_design_grid(records, runs, headline), records)
    found, drawn = [tables.summary_table(runs, axes)], [charts.learning_curves(records, runs, axes)]
    if "learning_rate" in axes:
        drawn.insert(0, charts.convergence_by_rate(runs, axes))
    notes = [_METHOD, *([_FEW_PICTURES] if records[0].settings.get("pictures") else [])]
    if study == "signaling-lr" and axes == ["learning_rate"]:
        found += claim_tables([claims.learning_rate_claim(runs)], records[0].profile)
    elif len((changes := effects.effects_table(runs, axes)).frame):
        found.append(changes)
        notes.append(effects.NOTE)
    findings = Findings(headline, notes, runs, [], found, drawn)
    is_side_study = study in ("signaling-lr", "signaling-sensitivity")
    return findings if is_side_study else _with_lexicon(findings, records)


def _has_papers_pictures(record: Record) -> bool:
    return not record.settings.get("pictures") and record.settings.get("values", 2) == 2


def _design_grid(records: Sequence[Record], runs: pd.DataFrame, headline: str) -> Findings:
    profile, kept = records[0].profile, tabulated(runs)
    comparisons = tables.compare(runs, profile)
    left_out = select(runs, {"confidence": "yes", "baseline": "yes"})
    exclusion = "As in the paper, the tables and figures leave out runs with both +C and +B."
    if len(left_out):
        exclusion += f" Of those, {len(only_converged(left_out))} of {len(left_out)} converged."
    if (cells := len(runs.groupby(DESIGN))) < DESIGN_CELLS:
        headline += f" Only {cells} of the {DESIGN_CELLS} design cells have a run."
    return Findings(
        headline=f"{tally(comparisons, profile)} {headline}",
        notes=[_METHOD, _NOTATION, exclusion],
        runs=runs,
        comparisons=comparisons,
        tables=[
            *tables.paper_tables(comparisons),
            *claim_tables(claims.design_claims(runs), profile),
            tables.permutation_table(runs),
            tables.conventions_table(kept),
        ],
        charts=[charts.agreement(comparisons), charts.learning_curves(records, kept, DESIGN)],
    )


def _with_lexicon(findings: Findings, records: Sequence[Record]) -> Findings:
    converged = only_converged(findings.runs)
    if converged.empty:
        return findings
    best = converged.nlargest(1, "ce").to_dict("records")[0]
    record = next(record for record in records if record.id == best["id"])
    language = record.outcome.lexicon
    if language is None:
        return findings
    run = f"the run with the highest c.e., {best['ce']:.3f} ({record.label})"
    return replace(
        findings,
        charts=[*findings.charts, lexicon.symbol_chart(language, run)],
        galleries=[lexicon.gallery(language, run, _has_papers_pictures(record))],
    )

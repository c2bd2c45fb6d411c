"""The paper's tables and permutation tests, and the table of any other study."""

from collections.abc import Sequence

import pandas as pd

from repro import locations
from repro.report.runs import converged_values
from repro.report.signaling.runs import (
    DESIGN,
    Group,
    estimate,
    label,
    select,
    shown_probes,
    tabulated,
)
from repro.report.statistics import mean, pitman
from repro.report.tables import Table
from repro.report.verdicts import Comparison, comparison_table, judge

_TITLES = {
    "1": "Table 1: pretraining and rewards",
    "2": "Table 2: the entropy term",
    "3": "Table 3: adversarial sampling",
    "4": "Table 4: pretraining objectives",
    "5": "Table 5: colour and shape probes",
    "6": "Table 6: meaning-form correlation, and its correlation with c.e.",
    "7": "Table 7: probes of all five features",
    "text": "Values in the paper's prose",
}
_OBJECTIVES = ("autoencoder", "category", "feature")


def compare(runs: pd.DataFrame, profile: str) -> list[Comparison]:
    reported = pd.read_csv(
        locations.bundled("paper_tables") / "signaling.csv", dtype={"table": str}
    )
    comparisons = []
    for line in reported.to_dict("records"):
        group = {choice: line[choice] for choice in DESIGN}
        ours = estimate(select(tabulated(runs), group), line["metric"])
        verdict = judge(ours, line["value"], line["tolerance"], profile)
        where = line["table"], line["row"], label(group), line["metric"]
        comparisons.append(Comparison(*where, line["value"], ours, verdict))
    return comparisons


def paper_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    return [
        comparison_table(f"table-{name}", title, [c for c in comparisons if c.table == name])
        for name, title in _TITLES.items()
    ]


def permutation_table(runs: pd.DataFrame) -> Table:
    """The comparisons that the paper's section 6.2 tests, among the +A -C +B runs."""

    def group(pretraining: str, frozen: str = "no") -> Group:
        shared = {"adversarial": "yes", "confidence": "no", "baseline": "yes"}
        return {"pretraining": pretraining, "frozen": frozen, **shared}

    outlier = group("autoencoder", "yes")
    regimes = [group("none"), *(group(p, frozen) for p in _OBJECTIVES for frozen in ("no", "yes"))]
    tests = [
        *(("abstractness", outlier, other) for other in regimes if other != outlier),
        ("abstractness", group("category", "yes"), group("category")),
        ("scrambling", group("feature"), group("autoencoder")),
        *(("probe_shape", group("autoencoder"), group(p)) for p in ("none", *_OBJECTIVES[1:])),
    ]
    rows = []
    for metric, first, second in tests:
        result = pitman(*(converged_values(select(runs, g), metric) for g in (first, second)))
        rows.append((metric, label(first), label(second), result.value, result.p, result.n))
    columns = ["metric", "first", "second", "difference", "p", "n"]
    return Table(
        "permutation-tests", "Pitman permutation tests", pd.DataFrame(rows, columns=columns)
    )


def conventions_table(runs: pd.DataFrame) -> Table:
    """Each measure as the authors' code takes it, beside the other convention."""
    probes = [f"probe_{name}" for name in ("color", "size", "hpos", "vpos", "shape")]
    pairs = [
        *((probe, f"{probe}_cv") for probe in probes),
        *(
            (mfc, f"{mfc}_spearman")
            for mfc in ("mfc", "mfc_levenshtein", "mfc_normalised_levenshtein")
        ),
        ("scrambling", "scrambling_mean_ratio"),
    ]
    rows = []
    for ours, other in pairs:
        gap = mean(converged_values(runs, other) - converged_values(runs, ours))
        values = ours, estimate(runs, ours).value, other, estimate(runs, other).value
        rows.append((*values, *gap[1:4], gap.n))
    columns = ["metric", "value", "alternative", "its value", "difference", "low", "high", "n"]
    return Table(
        "conventions", "Measures under both conventions", pd.DataFrame(rows, columns=columns)
    )


def summary_table(runs: pd.DataFrame, axes: Sequence[str]) -> Table:
    probes = shown_probes(runs)
    lengths = ["length", *(["l_type", "l_token"] if "l_token" in runs.columns else [])]
    others, rows = ["accuracy", "gen_ce", "mixed_ce", *probes, "mfc", *lengths], []
    for values, cell in runs.groupby(list(axes)) if axes else [((), runs)]:
        ce = estimate(cell, "ce")
        rows.append(
            {
                # As text, or a small learning rate would be rounded to 0.000.
                **dict(zip(axes, map(str, values), strict=True)),
                "runs": len(cell),
                "cvg": estimate(cell, "cvg").value,
                "ce, all runs": cell.reindex(columns=["ce"])["ce"].mean(),
                "ce": ce.value,
                "ce low": ce.low,
                "ce high": ce.high,
                **{metric: estimate(cell, metric).value for metric in others},
            }
        )
    return Table("summary", "Results by setting: means of converged runs", pd.DataFrame(rows))

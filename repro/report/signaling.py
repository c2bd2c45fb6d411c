"""The tables and figures that only the signaling game has."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from repro.report.charts import comparable
from repro.report.findings import Chart, Note
from repro.report.results import Group, Results, select
from repro.report.runs import converged_values, convergence, mean_over
from repro.report.statistics import pitman
from repro.report.tables import Table

_OBJECTIVES = ("autoencoder", "category", "feature")
_LUCK = (
    "With your own pictures, a run has converged only if its c.e. is also above ce_luck: the "
    "highest that it gets when the held-out pictures are dealt to the categories at random."
)


def own_pictures(results: Results) -> Iterator[Note]:
    if results.records[0].settings.get("pictures"):
        yield Note(_LUCK)


def convergence_by_rate(results: Results) -> Iterator[Chart]:
    if "learning_rate" not in results.axes:
        return
    runs = comparable(results.runs, "learning_rate", results.axes)
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    ratios = {rate: convergence(group) for rate, group in runs.groupby("learning_rate")}
    value, low, high = np.array([found[1:4] for found in ratios.values()], dtype=float).T
    rates = np.array(list(ratios), dtype=float)
    axes.fill_between(rates, low, high, alpha=0.15, linewidth=0)
    axes.plot(rates, value, marker="o")
    axes.set(xscale="log", xlabel="learning rate", ylabel="convergence ratio", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_formatter("{x:.0e}")
    axes.xaxis.set_minor_formatter("")
    yield Chart("figure-2", "Figure 2: convergence by learning rate, with 95% intervals.", figure)


def permutation_tests(results: Results) -> Iterator[Table]:
    """The comparisons that the paper's section 6.2 tests, among the +A -C +B runs."""
    runs, label = results.runs.set_index("seed"), results.label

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
    yield Table(
        "permutation-tests", "Pitman permutation tests", pd.DataFrame(rows, columns=columns)
    )


def conventions(results: Results) -> Iterator[Table]:
    """Each measure as the authors' code takes it, beside another convention or its chance level."""
    runs, estimate = results.tabulated, results.estimate
    probes = [f"probe_{name}" for name in ("color", "size", "hpos", "vpos", "shape")]
    pairs = [
        *((probe, f"{probe}_cv") for probe in probes),
        ("mfc", "mfc_chance"),
        *(
            (mfc, f"{mfc}_spearman")
            for mfc in ("mfc", "mfc_levenshtein", "mfc_normalised_levenshtein")
        ),
        ("scrambling", "scrambling_mean_ratio"),
    ]
    rows = []
    for ours, other in pairs:
        gap = mean_over(runs, converged_values(runs, other) - converged_values(runs, ours))
        values = ours, estimate(runs, ours).value, other, estimate(runs, other).value
        rows.append((*values, *gap[1:4], gap.n))
    columns = ["metric", "value", "alternative", "its value", "difference", "low", "high", "n"]
    yield Table(
        "conventions", "Measures under both conventions", pd.DataFrame(rows, columns=columns)
    )

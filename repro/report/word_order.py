"""The word-order study's own figures."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from repro.report.findings import Chart, Item
from repro.report.history import history_of
from repro.report.panels import BANDS, add_legend, panels, plot_mean
from repro.report.results import Results

_DRIFTS = {
    "order_entropy": "entropy of orders (nats)",
    "markers_per_phrase": "markers per phrase",
    "split_share": "share of split utterances",
}
_MOST_ORDERS_NAMED = 24


def word_order(results: Results) -> Iterator[Item]:
    runs = results.runs[results.runs["failed"] == "no"]
    runs = runs.assign(
        name=runs["language"].where(runs["markers"] == "yes", runs["language"] + ", bare")
    )
    if len(first := runs[runs["generation"] == 0]):
        yield _learning(results, first)
    lineages = runs[runs["name"].isin(runs["name"][runs["generation"] > 0])]
    if len(lineages):
        yield _drift(lineages)
        yield _orders(results, lineages)


def _learning(results: Results, first: pd.DataFrame) -> Chart:
    history = history_of(results.records)
    steps = {r.id: int(r.settings["steps_per_epoch"]) for r in results.records}
    history["steps"] = history["epoch"] * history["id"].map(steps)
    figure, grid = panels(2)
    for panel, role in zip(grid, ["speaker", "listener"], strict=True):
        curves = history.pivot(index="steps", columns="id", values=f"{role}_accuracy").ffill()
        for name, own in first.groupby("name"):
            plot_mean(panel, curves[own["id"]], [*own["seed"]], label=name)
        panel.set(title=role, xlabel="steps", ylabel="accuracy", ylim=(0, 1))
    add_legend(grid)
    return Chart(
        "learning-curves",
        f"First learners' mean accuracy. Bare is without markers. {BANDS}",
        figure,
    )


def _drift(lineages: pd.DataFrame) -> Chart:
    figure, grid = panels(len(_DRIFTS))
    for panel, (measure, label) in zip(grid, _DRIFTS.items(), strict=True):
        for number, (name, own) in enumerate(lineages.groupby("name")):
            lines = own.pivot_table(measure, "generation", "seed", dropna=False).astype(float)
            for line in panel.plot(lines, "-", color=f"C{number}", linewidth=0.9)[:1]:
                line.set_label(name)
        panel.set(xlabel="generation", ylabel=label, xticks=sorted(set(lineages["generation"])))
    add_legend(grid)
    return Chart("lineages", "A line for each lineage.", figure)


def _orders(results: Results, lineages: pd.DataFrame) -> Chart:
    shares = {r.id: r.outcome.series.get("order_shares", []) for r in results.records}
    firsts = list(lineages[lineages["seed"] == lineages["seed"].min()].groupby("name"))
    figure, grid = panels(len(firsts))
    for panel, (name, own) in zip(grid, firsts, strict=True):
        own = own.drop_duplicates("generation").sort_values("generation")
        table = np.array([shares[run] for run in own["id"]], dtype=float).T
        figure.colorbar(panel.imshow(table, cmap="Blues", vmin=0, aspect="auto"))
        segments = next(n for n in itertools.count(1) if math.factorial(n) == len(table))
        names = ["".join(order) for order in itertools.permutations("12345"[:segments])]
        every = math.ceil(len(names) / _MOST_ORDERS_NAMED)
        panel.set_yticks(range(0, len(names), every), names[::every], fontsize="xx-small")
        panel.set(
            title=name, xlabel="generation", xticks=range(len(own)), xticklabels=own["generation"]
        )
    return Chart("orders", "Each order's share, in the first seed's lineages.", figure)

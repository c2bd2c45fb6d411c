"""The information plane, complexity by need and by channel, and maps of the chips."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from repro.language.colour import chips
from repro.language.colour.bound import bound
from repro.records.record import Record
from repro.report.findings import Chart
from repro.report.panels import BLUE, GREY, ORANGE, panels
from repro.report.results import Results
from repro.report.runs import only_converged

_FILLED = "Successful runs are filled."


def all_charts(results: Results, humans: pd.DataFrame | None) -> Iterator[Chart]:
    runs = results.runs.dropna(subset="complexity")
    if runs.empty:
        return
    names = "tau " + runs["temperature"].map("{:g}".format)
    runs = runs.assign(channel=names.where(runs["channel"] == "gumbel", "REINFORCE"))
    runs = runs.sort_values(["temperature", "channel", "percentile"])
    yield _plane(runs, humans)

    usual = runs[runs["channel"] == runs["channel"].mode()[0]]
    figure, (panel,) = panels(1)
    _by(panel, usual, "percentile", "complexity")
    if humans is not None:
        panel.scatter(["human"] * len(humans), humans["complexity"], s=10, color=ORANGE)
    need = f"Complexity at {usual['channel'].iloc[0]}. A low percentile is a high need."
    yield Chart("need", f"{need} {_FILLED}", figure)

    shared = runs[runs["percentile"] == runs["percentile"].mode()[0]]
    figure, grid = panels(2)
    for panel, measure in zip(grid, ["complexity", "inefficiency"], strict=True):
        _by(panel, shared, "channel", measure)
    yield Chart("channels", f"At percentile {shared['percentile'].iloc[0]}. {_FILLED}", figure)
    yield _maps(results, runs)


def _plane(runs: pd.DataFrame, humans: pd.DataFrame | None) -> Chart:
    figure, (panel,) = panels(1)
    panel.plot(bound().complexity, bound().informativeness, color=GREY, label="bound")
    if humans is not None:
        points = humans["complexity"], humans["informativeness"]
        panel.scatter(*points, s=14, color=ORANGE, marker="^", label="human languages")
    _dots(panel, runs, runs["complexity"], runs["informativeness"], "networks")
    top = max(3.5, runs["complexity"].max() + 0.2)
    panel.set(
        xlabel="complexity (bits)", ylabel="informativeness (bits)", xlim=(0, top), ylim=(0, top)
    )
    panel.legend(frameon=False)
    return Chart("plane", f"Naming systems and the information bottleneck. {_FILLED}", figure)


def _by(panel: Axes, runs: pd.DataFrame, axis: str, measure: str) -> None:
    _dots(panel, runs, runs[axis].astype(str), runs[measure])
    panel.set(xlabel=axis, ylabel=f"{measure} (bits)")


def _dots(panel: Axes, runs: pd.DataFrame, x: pd.Series, y: pd.Series, label: str = "") -> None:
    faces = np.where(runs["converged"] == "yes", BLUE, "none").tolist()
    panel.scatter(x, y, s=14, facecolors=faces, edgecolors=BLUE, linewidths=0.7, label=label)


def _maps(results: Results, runs: pd.DataFrame) -> Chart:
    by_id, good = {r.id: r for r in results.records}, only_converged(runs)
    ordered = (good if len(good) else runs).sort_values("complexity")
    shown = ordered.iloc[sorted({0, len(ordered) // 2, len(ordered) - 1})]
    figure, grid = panels(len(shown), across=1, height=1.9)
    for panel, run in zip(grid, shown.to_dict("records"), strict=True):
        panel.imshow(chip_map(by_id[run["id"]]))
        title = f"{run['channel']}, percentile {run['percentile']}: {run['complexity']:.2f} bits"
        panel.set(yticks=range(0, len(chips.ROWS), 3), yticklabels=list(chips.ROWS[::3]))
        panel.set_title(title, fontsize="small")
    caption = "The simplest, the median and the most complex system: each word in its mean colour."
    return Chart("chip-maps", caption, figure)


def chip_map(record: Record) -> np.ndarray:
    """[rows, columns, 3] by each chip's commonest word."""
    assert record.outcome.lexicon is not None
    entries = sorted(record.outcome.lexicon.entries, key=lambda entry: entry[2])
    commonest = {chip: word for (chip,), (word,), _ in entries}
    words = np.array([commonest[chip] for chip in range(chips.COUNT)])
    picture = np.ones((len(chips.ROWS), 1 + chips.HUES, 3))
    for place, word in zip(chips.PLACES, words, strict=True):
        picture[place] = chips.screen_colours()[words == word].mean(0)
    return picture

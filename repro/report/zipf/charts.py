"""The Zipf game's figures. Each has a panel for each channel, and a line for each cell."""

from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from repro.language.codes import natural_codes
from repro.language.corpus import Floats
from repro.language.symbols import Symbols
from repro.records.record import Record
from repro.report.findings import Chart
from repro.report.panels import BANDS, GREY, add_legend, panels, plot_mean
from repro.report.runs import only_converged
from repro.report.zipf.references import KINDS, Channel
from repro.report.zipf.runs import cells, channels, code_of, mean_lengths

MAX_PANELS, MAX_LINES = 15, 8

_DASHES = {"optimal": "-", "monkey": "--", "natural": ":"}
_SMOOTHING = 10  # ranks


class Line(NamedTuple):
    name: str
    color: str
    everyone: list[Record]
    successful: list[Record]
    counted: bool  # a legend can give the successes of only one panel


def all_charts(records: Sequence[Record], runs: pd.DataFrame, axes: Sequence[str]) -> list[Chart]:
    by_id = {record.id: record for record in records}
    varied, caveats = [axis for axis in axes if axis not in Channel._fields], []
    if len(list(cells(runs, varied))) > MAX_LINES:
        pooled = ", ".join(axis for axis in varied if axis != "agents")
        varied, caveats = [], [f"Each kind of agents is pooled over {pooled}."]
    # The panels share one legend, so a cell has one colour in all of them.
    colors = {name: f"C{index}" for index, (name, _) in enumerate(cells(runs, varied))}

    one_game = len(list(channels(runs))) == 1

    def line(name: str, cell: pd.DataFrame) -> Line:
        everyone, good = ([by_id[i] for i in part["id"]] for part in (cell, only_converged(cell)))
        return Line(name, colors[name], everyone, good, counted=one_game)

    games = [(channel, [*starmap(line, cells(group, varied))]) for channel, group in channels(runs)]
    shown, caveats = games[:MAX_PANELS], [*caveats, *panels_left_out(len(games))]

    def chart(name: str, draw: Callable[[Axes, Channel, list[Line]], None], caption: str) -> Chart:
        figure, grid = panels(len(shown))
        for panel, (channel, lines) in zip(grid, shown, strict=True):
            draw(panel, channel, lines)
            panel.set_title(channel.title, fontsize="small")
        add_legend(grid)
        return Chart(name, " ".join([caption, *caveats]), figure)

    return [
        chart(
            "length-by-rank",
            _lengths,
            f"Mean length by frequency rank, in successful runs. {BANDS}",
        ),
        chart("training", _paths, "Each run's accuracy against its L_token, ending at a dot."),
        chart("informative", _informative, f"The share of symbols that are informative. {BANDS}"),
        chart("distances", _distances, "How far apart untrained Listeners hear a code's messages."),
        chart("unigrams", _unigrams, "The shares of symbols, in successful runs."),
        chart("bigrams", _bigrams, "The shares of bigrams. Thin lines are the control codes'."),
    ]


def panels_left_out(games: int) -> list[str]:
    return [f"Only the first {MAX_PANELS} of {games} games are drawn."] * (games > MAX_PANELS)


def plot_by_rank(
    panel: Axes, lengths: Floats, seeds: Sequence[int] = (0,), **style: object
) -> None:
    """Of one code, or of a row for each seed.

    Past the first ranks a running mean, or the logarithmic axis would be a smear.
    """
    exact = pd.DataFrame(np.atleast_2d(lengths).T).rename(lambda row: row + 1)
    smooth = exact.rolling(_SMOOTHING, center=True, min_periods=1).mean()
    plot_mean(panel, pd.concat([exact[:_SMOOTHING], smooth[_SMOOTHING:]]), seeds, **style)
    panel.set(xscale="log", xlabel="frequency rank", ylabel="length")
    plain_ticks(panel)


def plain_ticks(panel: Axes) -> None:
    """Logarithmic axes default to mathematical text, which reports switch off."""
    for axis in panel.xaxis, panel.yaxis:
        if axis.get_scale() == "log":
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")


def plot_references(panel: Axes, channel: Channel, kinds: Iterable[str]) -> None:
    for kind in kinds:
        lengths = channel.lengths(kind).mean(0)
        plot_by_rank(panel, lengths, color=GREY, linestyle=_DASHES[kind], lw=1, label=kind)


def _mean_of_ragged(rows: Iterable[Floats]) -> Floats:
    frame = pd.DataFrame([pd.Series(row, dtype=float) for row in rows]).fillna(0)
    return frame.mean().to_numpy()


def _with_successes(lines: list[Line]) -> list[tuple[str, str, list[Record]]]:
    return [
        (f"{name} ({len(good)})" if counted else name, color, good)
        for name, color, _, good, counted in lines
        if good
    ]


def _lengths(panel: Axes, channel: Channel, lines: list[Line]) -> None:
    for name, color, records in _with_successes(lines):
        lengths = np.array([mean_lengths([record]) for record in records])
        plot_by_rank(panel, lengths, [r.seed for r in records], color=color, label=name)
    plot_references(panel, channel, KINDS)
    panel.set_ylim(bottom=0)


def _paths(panel: Axes, channel: Channel, lines: list[Line]) -> None:
    for name, color, records, *_ in lines:
        for record in records:
            x, y = (
                np.array(record.outcome.epochs.get(m, []), dtype=float)
                for m in ("accuracy", "l_token")
            )
            panel.plot(x, y, color=color, lw=0.7, alpha=0.35)
            panel.plot(x[-1:], y[-1:], "o", color=color, markersize=4, label=name, zorder=3)
    panel.set(xlabel="accuracy", ylabel="L_token", xlim=(0, 1.02), ylim=(0, 1.05 * channel.max_len))


def _informative(panel: Axes, channel: Channel, lines: list[Line]) -> None:
    for name, color, records in _with_successes(lines):
        shares = pd.DataFrame([r.outcome.series["informative"] for r in records], dtype=float).T
        seeds = [record.seed for record in records]
        plot_mean(
            panel, shares.rename(lambda row: row + 1), seeds, marker=".", color=color, label=name
        )
    panel.set(xlabel="position", ylabel="share informative", ylim=(-0.03, 1.03))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def _distances(panel: Axes, channel: Channel, lines: list[Line]) -> None:
    measured = [r.outcome.metrics for line in lines for r in line.everyone if r.outcome.metrics]
    for row, (name, color, records) in enumerate(_with_successes(lines)):
        distances = np.array(
            [record.outcome.metrics["distance"] for record in records], dtype=float
        )
        panel.plot(distances, [-row] * len(records), "o", color=color, alpha=0.7, label=name)
    for kind in KINDS if measured else []:
        distance = measured[0][f"distance_{kind}"] or np.nan
        panel.axvline(distance, color=GREY, linestyle=_DASHES[kind], lw=1, label=kind)
    panel.set(xlabel="mean L2 distance; a dot is a run", yticks=[])
    panel.margins(y=0.2)


def _unigrams(panel: Axes, channel: Channel, lines: list[Line]) -> None:
    _shares(panel, channel, lines, Symbols.unigrams)
    panel.set_xlabel("symbol, by rank")


def _bigrams(panel: Axes, channel: Channel, lines: list[Line]) -> None:
    for _, color, records in _with_successes(lines):
        controls = (c.bigrams() for r in records for c in Symbols.of(code_of(r)).controls())
        shares = _mean_of_ragged(controls)
        panel.plot(np.arange(len(shares)) + 1, shares, color=color, lw=0.5)
    _shares(panel, channel, lines, Symbols.bigrams)
    panel.set_xlabel("bigram, by rank")


def _shares(
    panel: Axes, channel: Channel, lines: list[Line], measure: Callable[[Symbols], Floats]
) -> None:
    groups = [(n, c, "-", [*map(code_of, records)]) for n, c, records in _with_successes(lines)]
    natural = [*natural_codes(channel.n_inputs).values()]
    for name, color, dashes, codes in [*groups, ("natural", GREY, _DASHES["natural"], natural)]:
        shares = _mean_of_ragged(measure(Symbols.of(code)) for code in codes)
        panel.plot(np.arange(len(shares)) + 1, shares, dashes, color=color, label=name)
    panel.set(xscale="log", ylabel="share")
    plain_ticks(panel)

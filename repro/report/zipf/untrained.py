"""Untrained Speakers against monkey typing, and untrained Listeners' distances."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from repro.records.record import Record
from repro.report.claims import claim_tables
from repro.report.findings import Chart, Headline, Item, Note
from repro.report.panels import add_legend, panels
from repro.report.results import Results
from repro.report.statistics import mean_of_independent
from repro.report.tables import Table
from repro.report.verdicts import Claim, Part
from repro.report.zipf.charts import (
    MAX_PANELS,
    panels_left_out,
    plot_by_rank,
    plot_references,
)
from repro.report.zipf.references import KINDS, Channel

WITHIN_5_PERCENT = (0.95, 1.05)

_SIZES = list(Channel._fields[:3])
_DISTANCES = [f"distance_{kind}" for kind in KINDS]
_NOTE = (
    "Messages are any that a Speaker samples, or unique: sampled until new, visiting inputs by "
    "frequency. Typing is the L_type of uniform keystrokes under the same rule."
)


def untrained(results: Results) -> Iterator[Item]:
    records, runs = results.records, results.runs
    by_channel: dict[Channel, list[Record]] = {}
    for record in records:
        n_inputs, alphabet, max_len = (int(record.settings[size]) for size in _SIZES)
        by_channel.setdefault(Channel(n_inputs, alphabet, max_len), []).append(record)
    by_channel = dict(sorted(by_channel.items()))

    rows, parts = [], []
    for channel, group in by_channel.items():
        typing = {"any": channel.typing_length(), "unique": float(channel.lengths("monkey").mean())}
        for rule, expected in typing.items():
            sizes = [n.split("/")[2] for n in group[0].outcome.series if f"l_type/{rule}" in n]
            l_types = {size: _values(group, f"l_type/{rule}/{size}") for size in sizes}
            for size, values in l_types.items():
                l_token, l_type = (
                    _values(group, f"l_token/{rule}/{size}").mean(),
                    mean_of_independent(values),
                )
                rows.append((channel.title, rule, size, *l_type[1:4], expected, l_token, l_type.n))
            ratio = mean_of_independent(np.concatenate([*l_types.values()]) / expected)
            effect = f"L_type over that of random typing, for {rule} messages at {channel.title}"
            parts.append(Part(effect, ratio, WITHIN_5_PERCENT, results.profile))

    claim = Claim(2, "Untrained Speakers have no bias toward length.", parts)
    verdicts, effects = claim_tables([claim])
    columns = ["game", "messages", "hidden", "l_type", "low", "high", "typing", "l_token", "n"]
    speakers = Table("speakers", "Untrained Speakers", pd.DataFrame(rows, columns=columns))
    distances = runs.groupby(_SIZES, as_index=False)[_DISTANCES].mean()
    listeners = Table("listeners", "Distances between untrained Listeners' states", distances)
    yield Headline(f"{claim.text[:-1]}: {claim.verdict}.")
    yield from (claim, Note(_NOTE), listeners, speakers, verdicts, effects)
    yield from (_length_chart(by_channel), _distance_chart(distances))


def _values(records: Sequence[Record], series: str) -> np.ndarray:
    return np.array([x for record in records for x in record.outcome.series[series]], dtype=float)


def _length_chart(by_channel: dict[Channel, list[Record]]) -> Chart:
    figure, grid = panels(min(len(by_channel), MAX_PANELS))
    for panel, (channel, group) in zip(grid, by_channel.items(), strict=False):
        for rule in "any", "unique":
            lengths = _values(group, f"by_rank/{rule}").reshape(len(group), -1).mean(0)
            plot_by_rank(panel, lengths, lw=1, label=f"Speakers, {rule}")
        plot_references(panel, channel, ["monkey"])
        panel.set_title(channel.title, fontsize="small")
        panel.set_ylim(0, 1.05 * channel.max_len)
    add_legend(grid)
    caption = "Untrained Speakers' mean length by frequency rank."
    return Chart("length-by-rank", " ".join([caption, *panels_left_out(len(by_channel))]), figure)


def _distance_chart(distances: pd.DataFrame) -> Chart:
    figure, (panel,) = panels(1)
    games = ["/".join(map(str, sizes)) for sizes in distances[_SIZES].to_numpy()]
    for kind, column in zip(KINDS, _DISTANCES, strict=True):
        panel.plot(games, distances[column], "o", label=kind)
    panel.set(xlabel="inputs/alphabet/max_len", ylabel="mean L2 distance")
    add_legend([panel])
    return Chart("distances", "How far apart untrained Listeners hear each reference.", figure)

"""What a reader meets first, and the tables and figures that go into a paper."""

import pandas as pd
import pytest
from scipy import stats

from repro.records.store import Store
from repro.report.build import write_report
from repro.report.overview import accounts_of, overview_table
from repro.report.paper import papers
from tests.golden.test_signaling import RESULTS
from tests.records.made_up import made_up
from tests.report.test_report import report

# The paper's c.e. and ratio are 0.967 and 0.925 for the first, and 0.950 and 0.8 for the second.
RUNS = [
    made_up(seed, {"ce": ce + seed / 1000}, baseline=baseline)
    for baseline, ce in [(True, 0.965), (False, 0.8)]
    for seed in range(3)
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    report(folder, RUNS)
    return folder


def test_the_papers_come_first_then_their_claims_then_the_misses_with_causes(out):
    page = (out / "report.html").read_text()
    order = [
        "small models",
        "So many design choices",
        "1120 runs",
        "up to 3 seeds",
        "A value matches if",
        "Adversarial sampling raises c.e.",
        "The values that do not match",
        "These runs have no tanh",
        "0.801 (0.799 to 0.803)",
        "Table 1: pretraining",
    ]
    place = 0
    for text in order:
        place = page.index(text, place)


def test_a_table_has_the_papers_layout_and_its_csv_a_row_for_each_value(out):
    lines = (out / "signaling/tables/table-1.md").read_text().splitlines()
    assert lines[2] == "| setup | cvg, paper | cvg, ours | ce, paper | ce, ours |"
    setup = "no pretraining, no freezing, binary rewards and no baseline"
    assert lines[4] == f"| {setup} | 0.800 | 1.000 ? | 0.950 | 0.801 ! |"
    assert len(lines) - 4 == len(pd.read_csv(out / "signaling/tables/table-1.csv")) / 2 == 9


def test_each_value_is_drawn_by_name_in_tolerances(out):
    (chart, *_) = write_report([out], out)[0].findings.charts
    (panel,) = chart.figure.axes
    names = [label.get_text() for label in panel.get_yticklabels()]
    drawn = {names[int(y)]: x for line in panel.lines for x, y in line.get_xydata()}
    assert drawn["Table 1: ce, -P -F -C +B"] == pytest.approx(-0.1)
    assert drawn["Table 1: cvg, -P -F -C -B"] == pytest.approx(2)
    assert drawn["Table 1: ce, -P -F -C -B"] == -4


def test_a_figure_comes_in_three_formats_with_its_caption_apart(out, tmp_path):
    figure = out / "signaling/figures/learning-curves"
    write_report([out], tmp_path)
    for suffix, start in (".png", b"\x89PNG"), (".pdf", b"%PDF"), (".svg", b"<?xml"):
        path = figure.with_suffix(suffix)
        assert path.read_bytes().startswith(start)
        assert path.read_bytes() == (tmp_path / path.relative_to(out)).read_bytes()
    assert "6 runs, 3 seeds" in figure.with_suffix(".txt").read_text()
    assert "6 runs" not in figure.with_suffix(".svg").read_text()


def test_a_curves_band_is_the_interval_over_seeds(tmp_path):
    values = [0.7, 0.72, 0.8]
    records = [made_up(seed, {"ce": ce}, study="mine") for seed, ce in enumerate(values)]
    (band,) = report(tmp_path, records).charts[0].figure.axes[0].collections
    heights = [y for epoch, y in band.get_paths()[0].vertices if epoch == 2]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (min(heights), max(heights)) == pytest.approx(tuple(expected))


def test_effects_compare_every_pair_of_values_with_holms_correction(tmp_path):
    values = {
        "autoencoder": [0.7, 0.72, 0.71, 0.75],
        "category": [0.8, 0.83, 0.8, 0.86],
        "feature": [0.81, 0.82, 0.84, 0.87],
    }
    records = [
        made_up(seed, {"ce": ce}, study="mine", pretraining=name)
        for name, own in values.items()
        for seed, ce in enumerate(own)
    ]
    frame = report(tmp_path, records).tables[1].frame.query("metric == 'ce'")
    pairs = [change.split()[1::2] for change in frame["change"]]
    p = [stats.ttest_rel(values[first], values[second]).pvalue for first, second in pairs]
    assert (len(pairs), frame["p"].tolist()) == (3, pytest.approx(p))
    assert frame["p corrected"].tolist() == pytest.approx([3 * p[0], 2 * p[1], p[2]])


def test_values_that_need_no_training_are_counted_apart_for_each_of_two_papers(tmp_path):
    records = Store(RESULTS / "zipf").records()
    lazy = next(r for r in records if (r.settings["agents"], r.seed) == ("lazy", 0))
    Store(tmp_path / "zipf").add(lazy)
    rows = overview_table(accounts_of(write_report([tmp_path], tmp_path))).rows
    assert [row[-2:] for row in rows] == [["none compared", "8 of 8"], ["1 of 1", "6 of 6"]]


def test_every_claim_and_table_belongs_to_one_paper():
    for paper in papers().values():
        for claim in paper.claims:
            assert sum(claim.number in (s.claims or [claim.number]) for s in paper.sources) == 1
        for table in paper.titles:
            assert sum(table in (s.tables or [table]) for s in paper.sources) == 1

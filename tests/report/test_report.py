import shutil

import pandas as pd
import pytest

from repro.cli.reporting import report_and_print
from repro.errors import InputError
from repro.records.store import Store
from repro.report.build import write_report
from repro.report.tables import Table
from tests.records.made_up import made_up


def report(folder, records):
    for record in records:
        Store(folder / record.study).add(record)
    return write_report([folder], folder)[0].findings


def test_a_row_counts_its_own_runs_and_averages_the_converged_ones(tmp_path):
    records = [
        made_up(0, {"ce": 0.96}, baseline=True),
        made_up(1, {"ce": 0.98}, baseline=True, entropy=True),
        made_up(2, {"ce": 0.59}, baseline=True),
        made_up(3, {"ce": 0.99}, baseline=True, failed=True),
        made_up(4, {"ce": 0.7}, baseline=True, confidence=True),
        made_up(5, {"ce": 0.6}, baseline=True, pretraining="feature"),
        made_up(6, {"ce": 0.8}, baseline=True, pretraining="category"),
    ]
    findings = report(tmp_path, records)
    path = tmp_path / "signaling/comparison.csv"
    assert path.read_text().startswith("table,row,metric,reported,ours,low,high,n,verdict\n")
    rows = pd.read_csv(path, index_col=["table", "row", "metric"])
    assert len(rows) == 126

    def row(*key):
        return rows.loc[key, ["ours", "n", "verdict"]].tolist()

    assert row("1", 7, "cvg") == [0.5, 4, "inconclusive"]
    assert row("1", 7, "ce") == [pytest.approx(0.97), 2, "match"]
    assert row("1", 8, "ce")[:2] == [pytest.approx(0.7), 2]
    assert row("2", 1, "cvg")[:2] == [0.6, 5]  # without the +C +B run
    assert row("1", 1, "ce")[1:] == [0, "inconclusive"]
    assert "5 of 7 runs converged. 1 failed" in findings.headline
    assert "Only 5 of the 112" in findings.headline


def test_every_table_names_its_profile_and_runs(tmp_path):
    report(tmp_path, [made_up(seed, profile="quick") for seed in range(2)])
    names = [f"table-{name}" for name in [*range(1, 8), "text"]] + ["permutation-tests"]
    for name in names:
        for suffix in "md", "tex":
            text = (tmp_path / f"signaling/tables/{name}.{suffix}").read_text()
            assert "quick profile, 2 runs, 2 seeds" in text
        assert set(pd.read_csv(tmp_path / f"signaling/tables/{name}.csv")["profile"]) == {"quick"}
    setups = pd.read_csv(tmp_path / "signaling/tables/table-1.csv")["setup"]
    assert not setups.str.match("[-+=@]").any()  # a spreadsheet would take it for a formula
    assert set(pd.read_csv(tmp_path / "signaling/comparison.csv")["verdict"]) == {"not judged"}


def test_a_side_study_is_never_compared_with_the_paper(tmp_path):
    findings = report(tmp_path, [made_up(study="mine"), made_up(study="mine", baseline=True)])
    assert findings.tables[0].frame["baseline"].tolist() == ["no", "yes"]
    assert not (tmp_path / "mine/comparison.csv").exists()


@pytest.mark.parametrize("study", ["signaling", "mine"])
def test_a_study_in_which_every_run_failed_is_still_reported(tmp_path, study):
    findings = report(tmp_path, [made_up(metrics={}, failed=True, study=study)])
    assert "0 of 1 run converged. 1 failed" in findings.headline


def test_profiles_are_never_mixed(tmp_path):
    with pytest.raises(InputError, match="profile is compact in some and quick in others"):
        report(tmp_path, [made_up(0), made_up(1, profile="quick")])


def test_text_stays_text(tmp_path):
    report(tmp_path, [made_up(study="<b>$x^$", profile="<i>$\\y$")])
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "<i>" not in page

    table = Table("t", "T", pd.DataFrame({"a_b": ["x|y & 5%"]}))
    assert r"| x\|y \& 5% |" in table.markdown("s")
    assert r"x\textbar{}y \& 5\% \\" in table.latex("s")


def test_an_effect_pairs_runs_that_differ_in_one_setting_and_both_converged(tmp_path):
    cells = {
        (): [0.7, 0.8, 0.9],
        ("baseline",): [0.72, 0.84, 0.5],
        ("entropy",): [0.6, 0.7, 0.8],
        ("frozen", "confidence"): [0.99] * 3,  # one change away from no other
    }
    records = [
        made_up(seed, {"ce": ce}, study="mine", **dict.fromkeys(changed, True))
        for changed, values in cells.items()
        for seed, ce in enumerate(values)
    ]
    frame = report(tmp_path, records).tables[1].frame
    found = {(row.change, row.metric): (round(row.effect, 6), row.n) for row in frame.itertuples()}
    assert found == {
        ("entropy: no to yes", "cvg"): (0, 3),
        ("entropy: no to yes", "ce"): (-0.1, 3),
        ("baseline: no to yes", "cvg"): (-0.333333, 3),
        ("baseline: no to yes", "ce"): (0.03, 2),
    }


def test_a_learning_curve_is_not_dragged_down_by_another_settings_change(tmp_path):
    records = [
        made_up(0, {"ce": ce}, study="mine", **changed)
        for changed, ce in [({}, 0.9), ({"entropy": True}, 0.9), ({"baseline": True}, 0.5)]
    ]
    entropy, baseline = report(tmp_path, records).charts[0].figure.axes
    assert [line.get_ydata()[-1] for line in entropy.lines] == [0.9, 0.9]
    assert [line.get_ydata()[-1] for line in baseline.lines] == [0.9, 0.5]


def test_tables_of_records_that_have_gone_go_too_and_a_users_files_stay(tmp_path):
    report(tmp_path, [made_up(study="mine"), made_up(study="mine", baseline=True)])
    (tmp_path / "mine/tables/notes.md").write_text("mine")
    assert (tmp_path / "mine/tables/effects.csv").exists()
    shutil.rmtree(tmp_path / "mine/records")
    report(tmp_path, [made_up(study="mine")])
    assert {path.stem for path in tmp_path.glob("mine/tables/*")} == {"summary", "notes"}


def test_a_report_of_one_study_writes_only_within_its_folder(tmp_path):
    Store(tmp_path / "mine").add(made_up(study="mine"))
    (tmp_path / "report.html").write_text("another")
    report_and_print([tmp_path / "mine"], None)
    assert {path.name for path in tmp_path.iterdir()} == {"mine", "report.html"}
    assert (tmp_path / "report.html").read_text() == "another"
    assert {"report.html", "runs.csv", "tables"} < {p.name for p in tmp_path.glob("mine/*")}


def test_a_study_named_as_the_rate_sweep_need_not_be_one(tmp_path):
    record = made_up(study="signaling-lr").model_copy(update={"axes": []})
    assert [table.name for table in report(tmp_path, [record]).tables] == ["summary"]

"""Several languages give one table."""

import json
import shutil

import pandas as pd
import pytest

from repro.api import InputError, analyze, score_table
from repro.records.store import Store
from tests.analysis.test_formats import CASES
from tests.cli.test_commands import repro
from tests.golden.test_signaling import RESULTS

SEVERAL, PROSE = CASES / "several-languages-a.csv", CASES / "prose-commas-a.csv"


def test_each_group_scores_as_its_own_file_would(tmp_path):
    rows, found = pd.read_csv(SEVERAL), analyze(SEVERAL, by="generation")
    for generation, own in rows.groupby("generation"):
        own.drop(columns="generation").to_csv(tmp_path / "own.csv", index=False)
        assert found[str(generation)].numbers() == analyze(tmp_path / "own.csv").numbers()
    assert list(analyze(SEVERAL, by="generation,size", only="topsim"))[:2] == ["0/z0", "0/z1"]


def test_a_studys_runs_have_their_settings_and_their_records_scores(tmp_path):
    (tmp_path / "study/records").mkdir(parents=True)
    for path in Store(RESULTS / "compositionality").record_paths()[:31]:  # enough for processes
        shutil.copy(path, tmp_path / "study/records")
    table = score_table(analyze(tmp_path / "study", only="posdis")).set_index("id")
    records = [r for r in Store(tmp_path / "study").records() if r.outcome.lexicon]
    assert len(table) == len(records) > 20
    for record in records:
        row = table.loc[record.id]
        assert (row["seed"], row["values"]) == (record.seed, record.settings["values"])
        assert row["posdis"] == pytest.approx(record.outcome.metrics["posdis"])
    with pytest.raises(InputError, match="no study's folder"):
        analyze(CASES)


def test_the_command_prints_and_writes_one_table(tmp_path):
    files = PROSE, CASES / "plain-lines-a.txt"
    outputs = "--table", tmp_path / "scores.csv", "--html", tmp_path / "scores.html"
    done = repro("analyze", *files, "--only", "topsim", "--bootstrap", "20", *outputs)
    assert "0.704" in done.stdout
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table[["file", "messages"]].to_numpy().tolist() == [
        [str(files[0]), 6],
        [str(files[1]), 30],
    ]
    assert "posdis" not in table
    assert table["topsim_low"][0] < table["topsim"][0] < table["topsim_high"][0]
    assert table["entropy_high"][1] == pytest.approx(table["entropy"][1])  # all are distinct
    assert "0.704" in (tmp_path / "scores.html").read_text()
    assert list(json.loads(repro("analyze", *files, "--json").stdout)) == [*map(str, files)]
    assert "give --table" in repro("analyze", *files, "--csv", tmp_path / "x.csv").stderr

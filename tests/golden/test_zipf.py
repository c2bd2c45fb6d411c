"""The values that need no training against the papers, and the committed runs against the code."""

import pandas as pd
import pytest

from repro.games.zipf.game import Zipf
from repro.games.zipf.settings import UntrainedSettings, ZipfSettings
from repro.games.zipf.untrained import untrained_codes
from repro.language.codes import frequencies, lengths_of, optimal_code
from repro.ops.backend import Engine
from repro.records.store import Store
from repro.report.registry import results_of
from repro.report.runs import only_converged
from repro.report.zipf.references import KINDS
from repro.report.zipf.runs import code_of
from repro.report.zipf.tables import compare
from repro.train.run import Run
from tests.golden.test_signaling import RESULTS, ROOT
from tests.train import helpers

REPORTED = pd.read_csv(ROOT / "paper_tables/zipf.csv")


@pytest.fixture(scope="module")
def records():
    return Store(RESULTS / "zipf").records()


@pytest.fixture(scope="module")
def runs(records):
    return results_of(records).runs


@pytest.fixture(scope="module")
def comparisons(runs):
    return compare(runs, "zipf", "compact")


@pytest.mark.parametrize(
    "line", [*REPORTED.itertuples()], ids=lambda r: f"{r.table}/{r.code}/{r.alphabet:g}/{r.metric}"
)
def test_a_value_matches_unless_it_needs_the_full_game(comparisons, line):
    found = comparisons[line.Index]
    if line.code in KINDS:
        assert abs(found.ours.value - line.value) <= line.tolerance
        assert found.verdict == "match"
    else:
        assert (found.ours.value, found.verdict) == (None, "not judged")


def test_standard_codes_are_near_the_cap_and_lazimpas_near_optimal(runs):
    assert runs.groupby("agents").size().tolist() == [5] * 5
    standard, lazimpa = (only_converged(runs[runs["agents"] == a]) for a in ("standard", "lazimpa"))
    assert min(len(standard), len(lazimpa)) >= 3
    assert standard["l_token"].mean() > 0.9 * 10
    assert lazimpa["l_token"].max() < 2 * lengths_of(optimal_code(100, 10)) @ frequencies(100)
    assert lazimpa["p_shorter"].max() < 0.05


def test_a_records_measures_are_those_of_its_messages(records):
    for record in records:
        code, metrics = code_of(record), record.outcome.metrics
        assert lengths_of(code) @ frequencies(100) == pytest.approx(metrics["l_token"])
        assert len(set(code)) >= round(100 * metrics["accuracy"])


def steps_that_agree(records, device, **changes):
    agreed = []
    for record in (record for record in records if record.seed == 0):
        run = Run(Zipf, ZipfSettings(**record.settings | changes), 0)
        agreed += helpers.steps_that_agree([run], Engine(device, "native"), [record], 1e-3).tolist()
    return agreed


def test_retraining_gives_the_records_first_losses(records, device):
    agreed = steps_that_agree(records, device)
    assert min(agreed) >= 3
    assert max(agreed) == 20


@pytest.mark.parametrize("change", [{"learning_rate": 1.1e-3}, {"speaker_entropy": 0.51}])
def test_a_small_change_to_training_would_show(records, engine, change):
    assert min(steps_that_agree(records, engine.device, **change)) < 3


def test_the_first_untrained_speaker_says_the_same_again(engine):
    records = Store(RESULTS / "zipf-untrained").records()
    assert len(records) == 4
    for record in records:
        code, _ = untrained_codes(UntrainedSettings(**record.settings), 100, [0, 0], engine)
        recorded = record.outcome.series["l_type/any/100"][0]
        assert lengths_of(code).mean() == pytest.approx(recorded, abs=0.05)

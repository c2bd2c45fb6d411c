"""The committed runs against the papers, and against the code."""

import pandas as pd
import pytest
import torch

from repro.games.zipf.game import Zipf
from repro.games.zipf.settings import UntrainedSettings, ZipfSettings
from repro.games.zipf.untrained import untrained_codes
from repro.language.codes import frequencies, lengths_of
from repro.ops.backend import Engine
from repro.records.store import Store
from repro.report.registry import results_of
from repro.report.runs import only_converged
from repro.report.zipf.references import KINDS
from repro.report.zipf.runs import code_of
from repro.report.zipf.tables import compare
from repro.train.run import Run
from tests.golden.test_signaling import RESULTS, ROOT, expecting
from tests.train import helpers

REPORTED = pd.read_csv(ROOT / "paper_tables/zipf.csv")
VALUES = [f"{r.table}/{r.code}/{r.alphabet:g}/{r.metric}" for r in REPORTED.itertuples()]

# docs/results.md has their causes.
MISSES = [
    "lazimpa-1/lazimpa/40/l_type",
    "lazimpa-1/lazimpa/40/l_token",
    "lazimpa-1/lazimpa/40/l_eff",
    "lazimpa-1/impatient/40/l_type",
    "anti-efficient-a1/penalty/40/l_token",
]


@pytest.fixture(scope="module")
def records():
    return Store(RESULTS / "zipf").records()


@pytest.fixture(scope="module")
def runs(records):
    return results_of(records).runs


@pytest.fixture(scope="module")
def comparisons(runs):
    return compare(runs, "zipf", "compact")


@pytest.mark.parametrize("value", expecting(MISSES, VALUES))
def test_our_value_is_within_the_papers_tolerance(comparisons, value):
    line = REPORTED.iloc[VALUES.index(value)]
    found = comparisons[line.name]
    if line["code"] in KINDS or line["alphabet"] == 40:
        assert abs(found.ours.value - line["value"]) <= line["tolerance"]
        assert found.verdict == "match"
    else:
        assert (found.ours.value, found.verdict) == (None, "not judged")


def test_standard_codes_are_near_the_cap_and_a_cost_on_length_gives_zipfs_law(runs):
    standard, penalty, lazimpa = (
        only_converged(runs[runs["agents"] == kind]) for kind in ("standard", "penalty", "lazimpa")
    )
    assert min(map(len, [standard, penalty, lazimpa])) >= 3
    assert standard["l_token"].min() > 0.9 * 30
    assert penalty["l_token"].max() < 0.7 * standard["l_token"].mean()
    assert lazimpa["l_token"].max() < 0.5 * standard["l_token"].mean()
    assert max(*penalty["p_shorter"], *lazimpa["p_shorter"]) < 0.001


def test_a_records_measures_are_those_of_its_messages(records):
    for record in records:
        code, metrics = code_of(record), record.outcome.metrics
        assert lengths_of(code) @ frequencies(1000) == pytest.approx(metrics["l_token"])
        assert len(set(code)) >= round(1000 * metrics["accuracy"])


def steps_that_agree(records, device, **changes):
    """For each kind of agents, how many of the first five losses come out again."""
    agreed = []
    for record in (record for record in records if record.seed == 0):
        run = Run(Zipf, ZipfSettings(**record.settings | changes), 0)
        agreed.append(helpers.steps_that_agree([run], Engine(device, "native"), [record], 1e-3, 5))
    return torch.cat(agreed)


def test_retraining_gives_the_records_first_losses(records, device):
    """bfloat16 turns a difference in the last bit into a large one, and that run parts ways."""
    assert steps_that_agree(records, device).median() >= 2


@pytest.mark.parametrize("change", [{"learning_rate": 2.2e-3}, {"speaker_entropy": 2.02}])
def test_a_small_change_to_training_would_show(records, engine, change):
    assert steps_that_agree(records, engine.device, **change).max() < 2


def test_the_first_untrained_speaker_says_the_same_again(engine):
    records = Store(RESULTS / "zipf-untrained").records()
    assert len(records) == 4
    for record in records:
        code, _ = untrained_codes(UntrainedSettings(**record.settings), 100, [0, 0], engine)
        recorded = record.outcome.series["l_type/any/100"][0]
        assert lengths_of(code).mean() == pytest.approx(recorded, abs=0.05)

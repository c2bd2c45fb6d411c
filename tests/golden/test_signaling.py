"""The committed records against the paper, and against today's code."""

import random
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from repro.games.signaling.game import Signaling
from repro.games.signaling.settings import SignalingSettings
from repro.ops.backend import Engine
from repro.records.store import Store
from repro.report.registry import results_of
from repro.report.values import compare
from repro.train.run import Run
from tests.train import helpers

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results/compact"

# As table/row/metric. docs/results.md has their causes.
MISSES = [
    "1/1/cvg",
    "1/2/cvg",
    "1/4/cvg",
    "3/1/ce",
    "3/2/cvg",
    "3/6/cvg",
    "4/1/cvg",
    "5/5/probe_shape",
    "5/8/probe_shape",
    "6/1/mfc_ce_rho",
    "6/2/mfc_ce_rho",
    "6/3/mfc",
    "6/5/mfc_ce_rho",
    "6/6/mfc_ce_rho",
    "7/5/probe_shape",
    "7/8/probe_shape",
    "text/3/abstractness",
    "text/6/scrambling",
]
REPORTED = pd.read_csv(ROOT / "paper_tables/signaling.csv")
VALUES = [f"{line.table}/{line.row}/{line.metric}" for line in REPORTED.itertuples()]


def expecting(misses, values):
    """The values as parameters, of which the misses must fail."""
    miss = pytest.mark.xfail(raises=AssertionError)
    return [pytest.param(value, marks=miss) if value in misses else value for value in values]


def verdicts_of(records):
    comparisons = compare(results_of(records))
    return {f"{c.table}/{c.row}/{c.metric}": c for c in comparisons}


@pytest.fixture(scope="module")
def records():
    return Store(RESULTS / "signaling").records()


@pytest.fixture(scope="module")
def comparisons(records):
    return verdicts_of(records)


@pytest.mark.parametrize("value", expecting(MISSES, VALUES))
def test_our_value_is_within_the_papers_tolerance(comparisons, value):
    assert comparisons[value].verdict == "match", comparisons[value]


def test_each_listed_miss_is_one_of_the_126_values_and_listed_once():
    listed = Counter(MISSES)
    assert len(set(VALUES)) == 126
    assert listed <= Counter(VALUES)


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_outcomes_among_design_cells_fails_the_golden_tests(records, seed):
    outcomes = random.Random(seed).sample([record.outcome for record in records], len(records))
    shuffled = [r.model_copy(update={"outcome": o}) for r, o in zip(records, outcomes, strict=True)]
    missed = {value for value, c in verdicts_of(shuffled).items() if c.verdict != "match"}
    assert len(missed - set(MISSES)) >= 15


def steps_that_agree(records, device, **changes):
    """For each run without pretraining, how many first losses come out again within rounding."""
    from_scratch = [r for r in records if r.settings["pretraining"] == "none" and r.seed == 1]
    runs = [Run(Signaling, SignalingSettings(**r.settings | changes), r.seed) for r in from_scratch]
    return helpers.steps_that_agree(runs, Engine(device, "native"), from_scratch, 1e-4)


def test_retraining_gives_the_records_first_losses(records, device):
    """bfloat16 turns a difference in the last bit into a large one, and that run parts ways."""
    assert steps_that_agree(records, device).median() >= 2


@pytest.mark.parametrize(
    "change", [{"learning_rate": 1.1e-4}, {"sender_entropy": 0.011}, {"cap_cost": 0.9}]
)
def test_a_small_change_to_training_would_show(records, engine, change):
    changed, same = (steps_that_agree(records, engine.device, **own) for own in (change, {}))
    assert (changed < same).sum() >= 4

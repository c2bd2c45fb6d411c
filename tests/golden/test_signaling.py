"""The committed records against the paper, and against today's code."""

import random
import re
import tomllib
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from repro.games.signaling.game import Signaling
from repro.games.signaling.settings import SignalingSettings
from repro.ops.backend import Engine
from repro.records.store import Store
from repro.report.claims import claim_tables, claims_of
from repro.report.registry import results_of
from repro.report.values import compare
from repro.report.verdicts import tally
from repro.train.run import Run
from tests.train import helpers

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results/compact"

MISSES = tomllib.loads((RESULTS / "misses.toml").read_text())["miss"]
CAUSES = {value: miss["cause"] for miss in MISSES for value in miss["values"]}
REPORTED = pd.read_csv(ROOT / "paper_tables/signaling.csv")
VALUES = [f"{line.table}/{line.row}/{line.metric}" for line in REPORTED.itertuples()]


def verdicts_of(records):
    comparisons = compare(results_of(records))
    return {f"{c.table}/{c.row}/{c.metric}": c for c in comparisons}


@pytest.fixture(scope="module")
def records():
    return Store(RESULTS / "signaling").records()


@pytest.fixture(scope="module")
def comparisons(records):
    return verdicts_of(records)


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(value, marks=pytest.mark.xfail(reason=CAUSES[value], raises=AssertionError))
        if value in CAUSES
        else value
        for value in VALUES
    ],
)
def test_our_value_is_within_the_papers_tolerance(comparisons, value):
    assert comparisons[value].verdict == "match", comparisons[value]


def test_each_listed_miss_is_one_of_the_126_values_and_listed_once():
    listed = Counter(value for miss in MISSES for value in miss["values"])
    assert len(set(VALUES)) == 126
    assert listed <= Counter(VALUES)


@pytest.mark.parametrize("seed", range(5))
def test_shuffling_outcomes_among_design_cells_fails_the_golden_tests(records, seed):
    outcomes = random.Random(seed).sample([record.outcome for record in records], len(records))
    shuffled = [r.model_copy(update={"outcome": o}) for r, o in zip(records, outcomes, strict=True)]
    missed = {value for value, c in verdicts_of(shuffled).items() if c.verdict != "match"}
    assert len(missed - CAUSES.keys()) >= 15


def steps_that_agree(records, device, **changes):
    """For each run without pretraining, how many first losses come out again within rounding."""
    from_scratch = [r for r in records if r.settings["pretraining"] == "none" and r.seed == 0]
    runs = [Run(Signaling, SignalingSettings(**r.settings | changes), r.seed) for r in from_scratch]
    return helpers.steps_that_agree(runs, Engine(device, "native"), from_scratch, 1e-4)


def test_retraining_gives_the_records_first_losses(records, device):
    """With other rounding a symbol flips on a near tie sooner or later, and that run parts ways."""
    agreed = steps_that_agree(records, device)
    assert agreed.min() >= 3
    assert agreed.max() == 20


@pytest.mark.parametrize(
    "change", [{"learning_rate": 1.1e-4}, {"sender_entropy": 0.011}, {"baseline_window": 1}]
)
def test_a_small_change_to_training_would_show(records, engine, change):
    assert steps_that_agree(records, engine.device, **change).min() < 3


def test_todays_profile_retrains_as_its_records_say(device):
    """bfloat16 turns a difference in the last bit into a large one, so runs part sooner."""
    records = Store(ROOT / "results/compact-0.2/signaling").records()
    assert steps_that_agree(records, device).median() >= 2
    assert steps_that_agree(records, device, learning_rate=1.1e-4).median() < 2
    page = " ".join((ROOT / "docs/results.md").read_text().split())
    assert tally(list(verdicts_of(records).values()), "compact") in page


def test_the_docs_give_each_claims_verdict(records):
    studies = records, Store(RESULTS / "signaling-lr").records()
    claims = [claim for study in studies for claim in claims_of(results_of(study))]
    verdicts = claim_tables(claims, "compact")[0].frame["verdict"].tolist()
    page = (ROOT / "docs/results.md").read_text().partition("## The Zipf game")[0]
    assert re.findall(r"^\| \d+\. .*? \| \**(\w+)", page, re.MULTILINE) == verdicts
    counts = verdicts.count("supported"), verdicts.count("inconclusive")
    assert (
        "{} are supported and {} are inconclusive".format(*counts)
        in (ROOT / "README.md").read_text()
    )


def test_the_readme_quotes_the_records(comparisons, records):
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert tally(list(comparisons.values()), "compact") in readme
    assert f"{len(records)} runs" in readme

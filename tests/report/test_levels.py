"""Negative controls: with no real effect, a claim is supported no more often than its level allows.

Each seed has its own luck, and its own effect of the setting, which all its runs share.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from repro.report import statistics
from repro.report.claims import claims_of
from repro.report.paper import Claim, Contrast, Difference, Gap, Level, paper_of
from repro.report.results import Results
from repro.report.verdicts import judge_claim
from tests.records.made_up import made_up

TRIALS, LEVEL = 100, 0.025

ENTROPY = Difference(difference="ce", of="+H", less="-H")
EFFECTS = [
    Level(level="ce"),
    Level(level="cvg", claimed=(0.75, 2)),
    Level(level="mfc_ce_rho"),
    Gap(gap=("ce", "mfc")),
    ENTROPY,
    ENTROPY.model_copy(update={"paired": False}),
    Difference(difference="cvg", of="+H", less="-H"),
    Difference(difference="mfc_ce_rho", of="+H", less="-H"),
    Contrast(contrast=[ENTROPY.model_copy(update={"among": b}) for b in ("+B", "-B")]),
]
PAPER = paper_of("signaling").model_copy(
    update={"claims": [Claim(number=1, text="", effects=EFFECTS)], "left_out": ""}
)


def null_runs(seeds, rng):
    seed, entropy, baseline, other = np.indices((seeds, 2, 2, 4)).reshape(4, -1)

    def noise():
        by_cell = rng.normal(size=(seeds, 2, 2))[seed, entropy, baseline]
        return rng.normal(size=seeds)[seed] + by_cell + rng.normal(size=len(seed)) / 5

    words = np.array(["no", "yes"])
    design = dict.fromkeys(PAPER.design, "no") | {"pretraining": other}
    switches = {"entropy": words[entropy], "baseline": words[baseline]}
    converged = words[(rng.random((seeds, 2)) < 0.75)[seed, entropy] * 1]
    outcomes = {"converged": converged, "ce": noise(), "mfc": noise()}
    return pd.DataFrame({"seed": seed, **design, **switches, **outcomes})


def supported(seeds, trials):
    rng, found = np.random.default_rng(seeds), []
    for _ in range(trials):
        (claim,) = claims_of(Results([made_up()], PAPER, null_runs(seeds, rng)))
        found.append([judge_claim(p.estimate, p.claimed, "paper") for p in claim.parts])
    return (np.array(found) == "supported").sum(0)


@pytest.mark.parametrize("seeds", [3, 10])
def test_no_kind_of_effect_is_found_too_often(seeds):
    assert supported(seeds, TRIALS).max() <= binom.isf(0.001, TRIALS, LEVEL)


def test_one_seed_supports_nothing():
    assert not supported(1, 10).any()


def test_the_permutation_test_keeps_its_level():
    rng, small = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        runs = null_runs(8, rng).set_index("seed")
        small += statistics.pitman(*(side["ce"] for _, side in runs.groupby("entropy"))).p <= 0.05
    assert small <= binom.isf(0.001, TRIALS, 0.05)

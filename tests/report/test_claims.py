import itertools

import numpy as np
import pandas as pd
import pytest

from repro.report.claims import claim_tables, claims_of
from repro.report.paper import paper_of
from repro.report.results import Results
from repro.report.statistics import Estimate
from repro.report.verdicts import Claim, Part, judge_claim
from tests.records.made_up import made_up

PAPER = paper_of("signaling")


def design_claims(runs, study="signaling", profile="compact"):
    return claims_of(Results([made_up(study=study, profile=profile)], PAPER, runs))


def world(sign):
    """Runs in which each claim is plainly true, or with `sign` -1 has its effects reversed."""
    rng, rows = np.random.default_rng(0), []
    regimes = ["none", "autoencoder", "category", "feature"]
    for seed, regime, *switches in itertools.product(range(40), regimes, *[[0, 1]] * 5):
        F, A, H, C, B = switches
        AE, CW = regime == "autoencoder", regime == "category"
        if F and regime == "none":
            continue
        fails = 0.1 + 0.2 * (1 - F) + 0.3 * (1 - H) * (1 - B) + 0.6 * (regime == "none") * A * H * B
        noise = rng.normal(size=2) / 1000
        effects = {
            "ce": 0.04 * B + 0.01 * (C + A + CW) - 0.03 * F + 0.02 * H * (1 - B) + noise[0],
            "abstractness": -0.02 * AE * F + 0.005 * CW * F + noise[1],
            "scrambling": 0.02 * (regime == "feature") + noise[1],
            "probe_shape": 0.05 * (H + AE + F * (2 * AE - 1)) - 0.2 + noise[1],
            "mfc": 0.01 * (B - A) + noise[1],
        }
        levels = {
            "ce": 0.9,
            "abstractness": 0.99,
            "scrambling": 0.9,
            "probe_shape": 0.7,
            "mfc": 0.3,
        }
        rows.append(
            {
                "seed": seed,
                **dict(
                    zip(PAPER.design, [regime, *(["no", "yes"][s] for s in switches)], strict=True)
                ),
                "converged": "no"
                if (C and B) or rng.random() < 0.5 + sign * (fails - 0.5)
                else "yes",
                **{name: levels[name] + sign * effect for name, effect in effects.items()},
                **{f"probe_{name}": 0.7 for name in ("color", "size", "hpos", "vpos")},
            }
        )
    return pd.DataFrame(rows)


def verdicts(claims):
    return claim_tables(claims)[0].frame.set_index("claim")["verdict"].to_dict()


def test_true_claims_are_supported_and_reversed_ones_contradicted():
    true, reverse = verdicts(design_claims(world(1))), verdicts(design_claims(world(-1)))
    assert [true[number] for number in range(1, 12)] == ["supported"] * 11
    assert {reverse[number] for number in range(1, 13) if number != 2} == {"contradicted"}


def test_an_effect_is_paired_within_seed_and_cell():
    runs = world(1)
    runs["ce"] += runs["seed"] / 1000
    (effect,) = design_claims(runs)[4].parts
    assert effect.estimate[1:4] == pytest.approx([0.01] * 3, abs=5e-4)


def test_an_entropy_term_that_helps_everywhere_alike_does_not_support_the_fourth_claim():
    runs = world(1)
    runs["ce"] += (runs["entropy"] == "yes") * np.where(runs["baseline"] == "yes", 0.005, -0.015)
    effects = claim_tables(design_claims(runs)[3:4])[1].frame
    assert effects["verdict"].tolist() == [*["supported"] * 3, "inconclusive"]


def test_converging_with_confidence_and_baseline_contradicts_the_second_claim():
    assert verdicts(design_claims(world(1).assign(converged="yes")))[2] == "contradicted"


@pytest.mark.parametrize(("best", "verdict"), [(1e-4, "supported"), (1e-3, "contradicted")])
def test_the_learning_rate_claim(best, verdict):
    runs = pd.DataFrame({"learning_rate": [1e-5, 1e-4, 1e-3] * 10, "seed": np.arange(30) // 3})
    runs["converged"] = np.where(runs["learning_rate"] == best, "yes", "no")
    assert verdicts(design_claims(runs, "signaling-lr")) == {13: verdict}
    assert verdicts(design_claims(runs, "signaling-lr", "quick")) == {13: "not judged"}


def test_a_claim_needs_its_whole_interval_and_all_its_parts():
    assert judge_claim(Estimate(9, 0.5, -0.1, 0.9), (0, 1), "paper") == "inconclusive"
    assert judge_claim(Estimate(1, 0.5), (0, 1), "paper") == "inconclusive"
    parts = [
        Part(f"at {x}", Estimate(9, x, x - 1, x + 1), (0, 99), "paper") for x in (5, 2, 0.5, -2)
    ]
    claims = [Claim(1, "", parts[:count]) for count in (2, 3, 4)]
    assert [(claim.verdict, claim.deciding.effect, claim.why_not[:18]) for claim in claims] == [
        ("supported", "at 2", ""),
        ("inconclusive", "at 0.5", "The estimate is in"),
        ("contradicted", "at -2", "The estimate is ou"),
    ]

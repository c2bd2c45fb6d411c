"""The committed compositionality, colour and word-order runs, against the claims and the code."""

import functools
import random

import numpy as np
import pytest

from repro.games.registry import GAMES
from repro.language.colour import chips, naming
from repro.language.items import Items
from repro.language.structure import structure_scores
from repro.records.store import Store
from repro.report.claims import claim_tables, claims_of
from repro.report.registry import results_of
from repro.train.run import Run
from tests.golden.test_signaling import RESULTS
from tests.train import helpers

STUDIES = {"compositionality": 118, "colour": 200, "word-order": 208}
EACH_STUDY = pytest.mark.parametrize("study", STUDIES)


@functools.cache
def records_of(study):
    return Store(RESULTS / study).records()


def verdicts_of(records):
    return claim_tables(claims_of(results_of(records)))[0].frame["verdict"].tolist()


@EACH_STUDY
def test_every_run_is_there(study):
    records = records_of(study)
    assert (len(records), {record.profile for record in records}) == (STUDIES[study], {"compact"})


@EACH_STUDY
def test_shuffling_outcomes_among_cells_loses_claims(study):
    records = records_of(study)
    outcomes = random.Random(0).sample([record.outcome for record in records], len(records))
    shuffled = [r.model_copy(update={"outcome": o}) for r, o in zip(records, outcomes, strict=True)]
    assert verdicts_of(shuffled).count("supported") < verdicts_of(records).count("supported")


def steps_that_agree(study, engine, **changes):
    def is_first(s):
        return not s.get("teacher_epochs") and not s.get("generation")

    game, agreed = GAMES[study].load(), []
    for record in [r for r in records_of(study) if r.seed == 0 and is_first(r.settings)][:5]:
        run = Run(game, game.settings(**record.settings | changes), 0)
        agreed += helpers.steps_that_agree(
            [run], engine, [record], 2e-4 * abs(record.outcome.first_losses[0])
        ).tolist()
    return np.median(agreed)


@EACH_STUDY
def test_retraining_gives_the_first_losses_and_a_change_would_show(study, engine):
    """On another processor a last bit can tip a rounding to bfloat16, and a run parts ways."""
    agreed = steps_that_agree(study, engine)
    assert agreed >= 3
    assert steps_that_agree(study, engine, learning_rate=0.01) < agreed


def test_a_colour_records_measures_are_those_of_its_words():
    for record in records_of("colour")[::20]:
        system = np.zeros((chips.COUNT, 1 + record.settings["alphabet"]))
        for (chip,), (word,), count in record.outcome.lexicon.entries:
            system[chip, word] = count / 25
        found = naming.complexity(system), naming.informativeness(system)
        metrics = record.outcome.metrics
        assert found == pytest.approx((metrics["complexity"], metrics["informativeness"]))


def test_a_compositionality_records_scores_are_those_of_its_messages():
    for record in records_of("compositionality")[::30]:
        scores = structure_scores(Items.of_entries(record.outcome.lexicon.entries))
        assert scores == pytest.approx({name: record.outcome.metrics[name] for name in scores})

import math
import threading

import pytest
import torch
from pydantic import ValidationError
from repro.games.protocol import Run, Stopped
from repro.games.zipf.cohort import make_cohort
from repro.games.zipf.step import stepper_for
from repro.ops.speak import Speech

from repro.errors import ReproError
from repro.games import loop
from repro.games.zipf import informativeness, selfcheck, untrained
from repro.ops.backend import Engine, choose_engine
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.conftest import needs_gpu
from tests.games.zipf.small import small_run, train


@pytest.fixture(autouse=True)
def _few_listeners(monkeypatch):
    monkeypatch.setattr(untrained, "LISTENERS", 2)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_a_short_run_learns_a_code(tmp_path, monkeypatch, where):
    monkeypatch.setattr(untrained, "reference_distances", lambda *_: {})  # gpu-check needs no words
    sizes = {"n_inputs": 5, "speaker_hidden": 32, "batch_size": 128, "speaker_entropy": 0.1}
    run = small_run(**sizes, agents="lazimpa", steps_per_epoch=1500)
    (outcome,) = train([run], choose_engine(torch.device(where), "native"), tmp_path)

    assert outcome.metrics["accuracy"] >= 0.8
    assert outcome.reported_epoch == 4
    messages = [message for _, message, _ in outcome.lexicon.entries]
    assert all(message.index(0) == len(message) - 1 <= 4 for message in messages)
    weighted = sum(len(message) / rank for rank, message in enumerate(messages, start=1))
    assert outcome.metrics["l_token"] == pytest.approx(weighted / (137 / 60))
    assert outcome.metrics["l_type"] == pytest.approx(sum(map(len, messages)) / 5)
    assert outcome.metrics["l_eff"] > 0


@pytest.mark.parametrize("kinds", [("standard", "lazy"), ("lazimpa", "impatient")])
def test_a_run_is_the_same_in_any_cohort_even_beside_a_diverged_one(either_engine, tmp_path, kinds):
    run, other = small_run(agents=kinds[0]), small_run(1, agents=kinds[1], learning_rate=1e30)
    failed, together = train([other, run], either_engine, tmp_path / "together")
    assert [together] == train([run], either_engine, tmp_path / "alone")
    assert [failed] == train([other], either_engine, tmp_path / "alone")
    assert (failed.failed, together.failed) == (True, False)


def test_a_run_that_stops_early_is_reported_there_while_its_cohort_goes_on(engine, tmp_path):
    eager = {"speaker_entropy": 0.0, "learning_rate": 0.02, "batch_size": 128}
    runs = [small_run(seed, stop_accuracy=0.1, epochs=30, **eager) for seed in range(6)]
    together = train(runs, engine, tmp_path / "together")
    assert len({outcome.reported_epoch for outcome in together}) > 1
    for run, outcome in zip(runs, together, strict=True):
        assert [outcome] == train([run], engine, tmp_path / "alone")
        *before, last = outcome.epochs["accuracy"]
        assert max(before, default=0) <= 0.1
        assert last > 0.1 or outcome.reported_epoch == 30


@pytest.mark.parametrize("stop_at", [19, 32])
def test_stopping_and_carrying_on_changes_nothing(either_engine, tmp_path, monkeypatch, stop_at):
    run, stop, taken = small_run(agents="lazimpa"), threading.Event(), []

    def count(steps):
        taken.append(steps)
        if sum(taken) == stop_at:
            stop.set()

    monkeypatch.setattr(loop, "STRETCH_SECONDS", 0)
    with pytest.raises(Stopped):
        train([run], either_engine, tmp_path, stop=stop, on_steps=count)
    resumed = train([run], either_engine, tmp_path, on_steps=count)
    assert resumed == train([run], either_engine, tmp_path / "whole")
    assert sum(taken) == 32


def test_a_symbol_is_informative_if_any_other_in_its_place_misleads(engine, monkeypatch):
    """This Listener reads only the second place, and always mistakes the last input."""
    symbols = torch.tensor([[[1, 2, 3, 0, 0], [4, 0, 0, 0, 0], [0] * 5, [1, 1, 1, 1, 0]]])
    code = Speech(symbols, torch.tensor([[4, 2, 1, 5]]), None, None, None)

    def understood(_, changed, *__):
        assert torch.equal(changed == 0, symbols == 0)
        assert changed.max() < 5
        return (changed[..., 1] == symbols[..., 1]) & torch.tensor([True, True, True, False])

    monkeypatch.setattr(informativeness, "understood", understood)
    for seed in range(20):
        cohort = make_cohort([small_run(seed)], engine)
        found = informativeness.summarise(*informativeness.informative_symbols(cohort, {}, code))
        assert found[:3] == pytest.approx([1 / 3, (1 / 3 + 0 + 1) / 3, 0.5])
        assert found.by_position == pytest.approx([0, 1, 0, math.nan], nan_ok=True)


def test_agents_start_as_pytorchs_layers_do(engine):
    cohort = make_cohort(
        [small_run(n_inputs=100, speaker_hidden=25, speaker_embedding=400)], engine
    )
    weights = cohort.layout.unpack(cohort.state.weights)
    assert weights["speaker.embedding"][0].std(1).tolist() == pytest.approx(
        [1] * 5 + [0.01], rel=0.2
    )
    assert weights["speaker.to_h.weight"].max() == pytest.approx(0.1, rel=0.01)
    assert weights["speaker.input.weight"].max() == pytest.approx(0.2, rel=0.01)


def test_a_game_with_too_few_messages_is_refused():
    small_run(n_inputs=7, alphabet=3, max_len=3)
    with pytest.raises(ValidationError, match="only 7 messages, for n_inputs = 8"):
        small_run(n_inputs=8, alphabet=3, max_len=3)


def test_a_wrong_fused_step_is_refused(device, monkeypatch):
    engine = Engine(device, "native")
    selfcheck.check_step.__wrapped__(engine)

    def too_fast(cohort):
        if cohort.engine is engine:
            cohort.choices[:, 0] *= 1.01
        return stepper_for(cohort)

    monkeypatch.setattr(selfcheck, "stepper_for", too_fast)
    with pytest.raises(ReproError, match="disagree with the reference in the Zipf step's update"):
        selfcheck.check_step.__wrapped__(engine)


def test_the_paper_profile_holds_both_papers_grids_and_takes_steps(engine, tmp_path):
    studies = {study.name: study for study in map(load_study, shipped_studies("paper"))}
    cells = {run.settings for run in studies["zipf-2019"].runs}
    assert len(cells) == (15 + 1) * 4 * 3
    pairs = {(cell.speaker_hidden, cell.listener_hidden) for cell in cells}
    assert pairs == {(100, 100), (250, 100), (250, 250), (500, 250)}

    few = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 16}
    run = Run("zipf", studies["zipf"].runs[4].settings.model_copy(update=few), 0)
    (outcome,) = train([run], engine, tmp_path)
    assert len(outcome.lexicon.entries) == 1000
    assert all(map(math.isfinite, outcome.first_losses))

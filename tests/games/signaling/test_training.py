import gc
import math
import threading
import weakref
from pathlib import Path

import pytest
import torch
from repro.games.protocol import Run, Stopped, Workshop
from repro.games.signaling.step import stepper_for
from repro.games.signaling.training import CohortTraining
from safetensors.torch import load_file

from repro.data.pictures import Rendered
from repro.data.split import draw_split
from repro.games import loop
from repro.games.signaling import cohort, pretraining
from repro.games.signaling.encoders import resident_pixels
from repro.games.signaling.pretraining import Pretraining, pretrained_encoder, recipes_for
from repro.ops.backend import choose_engine, threads
from repro.records.store import Store
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.conftest import CPU, needs_gpu
from tests.games.signaling.small import FROZEN, cohort_of, small_run, train

EVERYTHING = {"adversarial": True, "entropy": True, "baseline": True}


def weights_of(run, folder):
    return load_file(Store(folder / "s").weights_path(run.id))


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_a_short_run_learns_to_communicate(tmp_path, where):
    schedule = {"steps_per_epoch": 800, "batch_size": 128, "learning_rate": 3e-4}
    sizes = {"pictures_per_category": 100, "evaluation_episodes": 2048, "baseline_window": 100}
    run = small_run(**EVERYTHING, **schedule, **sizes)
    (outcome,) = train([run], choose_engine(torch.device(where), "native"), tmp_path)

    assert outcome.metrics["ce"] > 0.8
    assert outcome.metrics["ce"] == max(outcome.epochs["ce"])
    assert outcome.metrics["ce"] == outcome.epochs["ce"][outcome.reported_epoch - 1]
    assert max(outcome.metrics[f"probe_{name}_cv"] for name in outcome.lexicon.attributes) > 0.9
    assert outcome.metrics["mfc"] > 0.1
    assert len(outcome.first_losses) == 20


def test_the_stored_messages_are_those_of_the_reported_epoch(engine, tmp_path):
    outcomes = train([small_run(s, learning_rate=0.003) for s in range(4)], engine, tmp_path)
    assert any(outcome.reported_epoch < 4 for outcome in outcomes)
    for outcome in outcomes:
        steps = sum(len(message) * count for _, message, count in outcome.lexicon.entries)
        assert steps / 256 == pytest.approx(outcome.metrics["length"])


@pytest.mark.parametrize("shape", [{}, FROZEN])
def test_a_run_is_the_same_bit_for_bit_in_any_cohort(either_engine, tmp_path, shape):
    run = small_run(**shape, **EVERYTHING)
    others = [small_run(1, **shape, confidence=True), small_run(2, **shape, learning_rate=0.01)]
    (alone,) = train([run], either_engine, tmp_path / "alone")
    assert train([run, others[0]], either_engine, tmp_path / "first")[0] == alone
    assert train([*others, run], either_engine, tmp_path / "last")[2] == alone


def test_the_kernels_give_the_same_bits_on_one_thread_or_two(engine):
    def trained(count):
        three = cohort_of([small_run(seed, **EVERYTHING) for seed in range(3)], engine)
        with threads(count):
            stepper_for(three).take(0, 8)
        return three.state

    assert all(map(torch.equal, trained(1), trained(2)))


@pytest.mark.parametrize("stop_at", [16, 19])
@pytest.mark.parametrize("shape", [{}, FROZEN])
def test_stopping_and_carrying_on_changes_nothing(
    either_engine, tmp_path, monkeypatch, shape, stop_at
):
    run, stop, taken = small_run(**shape, **EVERYTHING), threading.Event(), []
    whole = train([run], either_engine, tmp_path / "whole")
    stop_at += 2 * 5 * bool(shape)  # two encoders are pretrained first

    def count(steps):
        taken.append(steps)
        if sum(taken) == stop_at:
            stop.set()

    monkeypatch.setattr(loop, "STRETCH_SECONDS", 0)
    with pytest.raises(Stopped):
        train([run], either_engine, tmp_path, stop=stop, on_steps=count)
    assert train([run], either_engine, tmp_path, on_steps=count) == whole
    assert sum(taken) == 32 + 2 * 5 * bool(shape)
    torch.testing.assert_close(
        weights_of(run, tmp_path), weights_of(run, tmp_path / "whole"), atol=0, rtol=0
    )


def test_a_finished_pretraining_is_freed_at_once(engine, tmp_path):
    recipe = recipes_for(small_run(pretraining="category"))[0]
    training = Pretraining(recipe, tmp_path / "checkpoint", Workshop(engine, Store(tmp_path)))
    training.advance(1)
    alive = weakref.ref(training)
    del training
    assert alive() is None


def test_pretraining_carries_on_from_its_checkpoint(engine, tmp_path):
    recipe = recipes_for(small_run(pretraining="autoencoder"))[0]
    workshop, path = Workshop(engine, Store(tmp_path)), tmp_path / "checkpoint"
    whole = Pretraining(recipe, path, workshop)
    whole.advance(2)
    whole.save()
    whole.advance(3)
    resumed = Pretraining(recipe, path, workshop)
    resumed.advance(recipe.steps - resumed.step)
    assert all(map(torch.equal, whole.encoder_state(), resumed.encoder_state()))


@pytest.mark.parametrize("objective", ["autoencoder", "category", "feature"])
def test_pretraining_lowers_its_loss(engine, tmp_path, objective):
    recipe = recipes_for(small_run(pretraining=objective, pretraining_rate=1e-3))[0]
    training = Pretraining(recipe, tmp_path / "checkpoint", Workshop(engine, Store(tmp_path)))

    def loss():
        return training.loss(
            training._layout.unpack(training._state["weights"]), torch.tensor(10**6)
        )

    before = loss()
    training.advance(300)
    assert loss() < before / 3


@pytest.mark.parametrize("frozen", [False, True])
def test_agents_start_from_their_own_encoders_which_only_freezing_keeps(engine, tmp_path, frozen):
    run = small_run(pretraining="category", frozen=frozen, epochs=1)
    train([run], engine, tmp_path)
    workshop = Workshop(engine, Store(tmp_path / "s"))
    for agent, recipe in zip(["sender", "receiver"], recipes_for(run), strict=True):
        start = recipe.encoder.layout.unpack(pretrained_encoder(recipe, workshop).weights[None])
        moved = (
            (weights_of(run, tmp_path)[f"{agent}.encoder.block"] - start["block"][0]).abs().max()
        )
        assert moved == 0 if frozen else 0 < moved < 0.01


@pytest.mark.parametrize(
    "regime", [{}, FROZEN, {"pretraining": "autoencoder"}, {"pretraining": "category"}]
)
def test_no_evaluation_picture_is_trained_on(either_engine, tmp_path, monkeypatch, regime):
    """Changing them all changes no weight; changing the training pictures does."""
    run = small_run(**regime, **EVERYTHING, epochs=1, steps_per_epoch=30)
    side = draw_split([run.seed], Rendered(20).world, CPU).evaluation
    held_out = torch.zeros(640, 1, dtype=torch.bool)
    held_out[side.members[torch.arange(20) < side.sizes[..., None]]] = True
    assert held_out.sum() == 16 * 20 + 16 * 4

    def trained(name, changed):
        def pixels(*arguments):
            return resident_pixels(*arguments).masked_fill(changed, 7)

        for module in cohort, pretraining:
            monkeypatch.setattr(module, "resident_pixels", pixels)
        train([run], either_engine, tmp_path / name)
        return torch.cat([w.flatten() for w in weights_of(run, tmp_path / name).values()])

    clean = trained("clean", held_out & False)
    assert torch.equal(trained("evaluation", held_out), clean)
    assert not torch.equal(trained("training", ~held_out), clean)


def test_a_diverged_run_is_recorded_as_failed_and_disturbs_no_other(either_engine, tmp_path):
    healthy, wild = small_run(**EVERYTHING), small_run(**EVERYTHING, learning_rate=1e30)
    failed, fine = train([wild, healthy], either_engine, tmp_path / "together")
    assert failed.failed
    assert failed.reported_epoch is None
    assert [fine] == train([healthy], either_engine, tmp_path / "alone")
    assert [failed] == train([wild], either_engine, tmp_path / "alone")


def test_ten_steps_and_a_thousand_hold_the_same_memory(either_engine, tmp_path):
    run = small_run(epochs=101, steps_per_epoch=10, max_len=2, hidden=8, resolution=8)
    training = CohortTraining(cohort_of([run], either_engine), [tmp_path / "checkpoint"])

    def held_after(epochs):
        for _ in range(epochs):
            training.advance(10)
        gc.collect()
        tensors = sum(type(item) is torch.Tensor for item in gc.get_objects())
        return tensors, int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    (tensors, resident), (later_tensors, later_resident) = held_after(1), held_after(100)
    assert later_tensors == tensors
    assert later_resident < resident + 16e6


@pytest.mark.parametrize("regime", [{}, {"pretraining": "autoencoder", "frozen": True}])
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_a_few_steps_of_the_paper_profile(tmp_path, regime, where):
    engine = choose_engine(torch.device(where), "native")
    (path,) = shipped_studies("paper")[:1]
    few = {"epochs": 1, "steps_per_epoch": 5, "batch_size": 4, "autoencoder_steps": 5}
    few |= {"pictures_per_category": 5, "evaluation_episodes": 256}
    settings = load_study(path).runs[0].settings.model_copy(update=few | regime | EVERYTHING)
    run = Run("signaling", settings, 0)
    (outcome,) = train([run], engine, tmp_path)

    assert all(map(math.isfinite, outcome.first_losses))
    assert len(outcome.first_losses) == 5
    assert 0.3 < outcome.metrics["ce"] < 0.7
    assert weights_of(run, tmp_path)["sender.encoder.conv4"].shape == (800, 4, 4, 400)

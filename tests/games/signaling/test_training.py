import math

import pytest
import torch
from safetensors.torch import load_file

from repro.agents import pictures
from repro.data.pictures import Rendered
from repro.data.split import draw_split
from repro.games.signaling.game import Signaling
from repro.ops.backend import choose_engine
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.train.run import Run
from tests.conftest import CPU, needs_gpu
from tests.games.signaling.small import FROZEN, small_run
from tests.train.helpers import cohort_of, store_in, train

EVERYTHING = {"adversarial": True, "entropy": True, "baseline": True}


def weights_of(run, folder):
    return load_file(store_in(folder).weights_path(run.id))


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


@pytest.mark.parametrize("objective", ["autoencoder", "category", "feature"])
def test_pretraining_lowers_its_loss(engine, objective):
    run, _ = small_run(pretraining=objective, pretraining_rate=1e-3).needs["sender.encoder"]
    cohort = cohort_of([run], engine)
    before = cohort.play(10**6)["loss"].mean()
    cohort.take_steps(0, 300)
    assert cohort.play(10**6)["loss"].mean() < before / 3


@pytest.mark.parametrize("frozen", [False, True])
def test_agents_start_from_their_own_encoders_which_only_freezing_keeps(engine, tmp_path, frozen):
    run = small_run(pretraining="category", frozen=frozen, epochs=1)
    train([run], engine, tmp_path)
    layout = cohort_of([run], engine).game.sender.encoder.layout
    for part, (needed, _) in run.needs.items():
        flat = load_file(store_in(tmp_path).pretrained.weights_path(needed.id))["encoder.flat"]
        start = layout.unpack(flat[None])["block"][0]
        moved = (weights_of(run, tmp_path)[f"{part}.block"] - start).abs().max()
        assert moved == 0 if frozen else 0 < moved < 0.01


def test_runs_from_a_diverged_pretraining_are_recorded_as_failed(engine, tmp_path, caplog):
    (outcome,) = train([small_run(pretraining="category", pretraining_rate=1e30)], engine, tmp_path)
    assert outcome.failed
    assert "signaling-pretraining diverged for seed 0" in caplog.text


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

    real = pictures._resident

    def trained(name, changed):
        monkeypatch.setattr(pictures, "_resident", lambda *a: real(*a).masked_fill(changed, 7))
        monkeypatch.setattr(pictures, "_tables", type(pictures._tables)())
        train([run], either_engine, tmp_path / name)
        return torch.cat([w.flatten() for w in weights_of(run, tmp_path / name).values()])

    clean = trained("clean", held_out & False)
    assert torch.equal(trained("evaluation", held_out), clean)
    assert not torch.equal(trained("training", ~held_out), clean)


@pytest.mark.parametrize("regime", [{}, {"pretraining": "autoencoder", "frozen": True}])
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_a_few_steps_of_the_paper_profile(tmp_path, regime, where):
    engine = choose_engine(torch.device(where), "native")
    (path,) = shipped_studies("paper")[:1]
    few = {"epochs": 1, "steps_per_epoch": 5, "batch_size": 4, "autoencoder_steps": 5}
    few |= {"pictures_per_category": 5, "evaluation_episodes": 256}
    settings = load_study(path).runs[0].settings.model_copy(update=few | regime | EVERYTHING)
    run = Run(Signaling, settings, 0)
    (outcome,) = train([run], engine, tmp_path)

    assert all(map(math.isfinite, outcome.first_losses))
    assert len(outcome.first_losses) == 5
    assert 0.3 < outcome.metrics["ce"] < 0.7
    assert weights_of(run, tmp_path)["sender.encoder.conv4"].shape == (50, 4, 4, 50)

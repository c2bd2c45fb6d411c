"""The compositionality, colour and word-order games."""

import pytest
import torch
from torch import nn

from repro.api import InputError, load_agents, load_history, run_study
from repro.language.colour import chips
from repro.ops.backend import Engine
from repro.records.store import Store
from repro.study import training
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from tests.ops.problems import assert_close
from tests.train.helpers import cohort_of, gradient_at, train

TINY = {"epochs": 2, "steps_per_epoch": 5, "batch_size": 32, "hidden": 16}
CASES = {
    "compositionality": ("compositionality", {"values": 5}),
    "feedforward": (
        "compositionality",
        {"values": 5, "teacher_epochs": 1, "receiver_cell": "feedforward"},
    ),
    "gumbel": ("colour", {}),
    "reinforce": ("colour", {"channel": "reinforce", "batch_size": 352}),
    "free": ("word-order", {"language": "free", "segments": 2, "utterances": 2}),
    "child": ("word-order", {"segments": 2, "generation": 1, "attention": False}),
}
EACH_CASE = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def study(game, settings, seeds=1, **rest):
    return {
        "name": "s",
        "game": game,
        "profile": "quick",
        "seeds": seeds,
        "settings": TINY | settings,
        **rest,
    }


@EACH_CASE
def test_a_run_is_the_same_alone_as_in_a_cohort(engine, tmp_path, case):
    runs = load_study(study(*case, seeds=3)).runs
    together = train(runs, engine, tmp_path / "together")
    assert train(runs[2:], engine, tmp_path) == together[2:] != together[1:2]


@EACH_CASE
def test_the_kernels_and_the_references_agree_and_the_step_is_replayed(engine, case):
    runs, found = load_study(study(case[0], case[1] | {"precision": "float32"}, 2)).runs, []
    for backend in "reference", "native":
        log, gradient = gradient_at(cohort := cohort_of(runs, Engine(engine.device, backend)), 0)
        found.append([*log.values(), gradient])
    assert_close(*found)
    cohort.take_steps(0, 3)
    assert not cohort._step.is_refused


def test_compositionality_scores_only_the_inputs_that_train(engine, tmp_path):
    (outcome,) = train(load_study(study("compositionality", {"values": 10})).runs, engine, tmp_path)
    assert len(outcome.lexicon.entries) == 90
    assert all(len(message) == 3 and 0 not in message for _, message, _ in outcome.lexicon.entries)


def test_a_thinned_world_keeps_every_value():
    (run,) = load_study(study("compositionality", {"values": 30, "kept_objects": 40})).runs
    codes = run.settings.objects.codes
    assert (len(codes), (codes[:, 0] == codes[:, 1]).sum()) == (40, 30)


def test_a_learners_speed_is_the_mean_of_its_curve(engine, tmp_path):
    runs = run_study(study("compositionality", {"values": 5, "teacher_epochs": 1}), tmp_path)
    assert runs["learning_speed"][0] == pytest.approx(
        load_history(tmp_path / "s")["accuracy"].mean()
    )
    assert runs["converged"][0]


def test_changing_a_setting_that_cells_list_leaves_the_profile():
    (path,) = (own for own in shipped_studies("compact") if own.stem == "compositionality-compact")
    labels = [load_study(path, [change]).profile for change in ("seeds=2", "epochs=1")]
    assert labels == ["compact", "compact-modified"]


def test_the_profiles_have_the_papers_grids():
    studies = {s.name: s.runs for s in map(load_study, shipped_studies("paper"))}
    whole = [r.settings for r in studies["compositionality"] if r.seed == 0]
    assert sum(not s.kept_objects and not s.teacher_epochs for s in whole) == 146
    compact = {s.name: s.runs for s in map(load_study, shipped_studies("compact"))}
    assert [len(compact[name]) for name in ("compositionality", "colour")] == [118, 200]
    for runs in studies["compositionality"], compact["compositionality"], compact["word-order"]:
        assert {need.id for run in runs for need, _ in run.needs.values()} <= {
            run.id for run in runs
        }


def test_colour_distractors_are_far_enough_and_the_exact_accuracy_is_that_of_play(engine):
    (run,) = load_study(
        study("colour", {"percentile": 70, "batch_size": 20_000, "precision": "float32"})
    ).runs
    cohort, seen = cohort_of([run], engine), []
    game = cohort.game
    game.speaker.layers[3].flat.data *= 1000  # so that a sample is the likeliest word
    game.listener.register_forward_hook(lambda _, given, __: seen.append(given[1]))
    played = cohort.play(0)["accuracy"].float().mean().item()
    assert cohort.evaluate(0).metrics["accuracy"].item() == pytest.approx(played, abs=0.012)
    assert seen[0].diff(dim=2).norm(dim=3).min() >= chips.least_distance(70) - 1e-3
    with pytest.raises(InputError, match="percentile"):
        load_study(study("colour", {"percentile": 85}))


def test_colour_agents_learn_and_come_back(engine, tmp_path):
    runs = run_study(
        study("colour", {"hidden": 64, "steps_per_epoch": 400, "batch_size": 128}), tmp_path
    )
    assert runs["accuracy"][0] > 0.85
    assert 0 < runs["inefficiency"][0] < runs["rotated_inefficiency"][0]
    agents = load_agents(tmp_path / "s", runs["id"][0])
    said = agents.sender(chips.points())
    assert len(said.symbols.unique()) == runs["words"][0]
    scores = agents.receiver(said, chips.points())
    wins, allowed = (scores.diagonal()[:, None] > scores).numpy(), chips.far_enough(50)
    assert ((wins * allowed).sum(1) / allowed.sum(1)).mean() == pytest.approx(
        runs["accuracy"][0], abs=0.005
    )


@pytest.mark.parametrize("game", ["colour", "word-order"])
def test_a_run_stops_when_its_patience_is_spent(engine, tmp_path, game):
    runs = load_study(study(game, {"epochs": 30, "patience": 2, "learning_rate": 1e-20})).runs
    assert 2 <= train(runs, engine, tmp_path)[0].reported_epoch <= 6


def test_the_translator_is_torchs_layers_with_attention_and_a_tied_output(engine):
    runs = load_study(study("word-order", {"precision": "float32"})).runs
    cohort = cohort_of(runs, engine)
    agent, source, target = cohort.game.agent, torch.tensor([3, 3, 1, 0]), torch.tensor([7, 10, 0])

    def read(part, symbols, state=None):
        w, layer = {name: x[0] for name, x in part.weights.items()}, nn.LSTM(16, 16)
        layer.weight_ih_l0.data, layer.bias_ih_l0.data = w["input.weight"].T, w["input.bias"]
        layer.weight_hh_l0.data, layer.bias_hh_l0.data = w["w_hh"].T, w["b_hh"]
        return layer(w["embedding"][symbols], state)

    memory, last = read(agent.encoder, source)
    states, _ = read(agent.decoder, torch.tensor([agent.alphabet, 7, 10]), last)
    merged = agent.merge(torch.cat([(states @ memory.T).softmax(1) @ memory, states], 1)[None])[
        0
    ].tanh()
    logits = merged @ agent.encoder.weights["embedding"][0].T + agent.out.flat
    padded = (nn.functional.pad(x, (0, 2))[None, None] for x in (source, target))
    assert_close([agent.log_prob(*padded)[0, 0]], [logits.log_softmax(1)[range(3), target].sum()])
    sources = source.expand(1, 50, -1)
    said = agent(sources, 6, cohort._draw("play", 0)("symbols"))
    assert_close([said.log_prob], [agent.log_prob(sources, said.symbols)])


def test_a_lineage_learns_and_no_parent_is_trained_twice(engine, tmp_path, monkeypatch):
    starts, real = [], training.train

    def watched(runs, context):
        starts.extend(training.saved_step(context.store.checkpoint_path(run.id)) for run in runs)
        return real(runs, context)

    monkeypatch.setattr(training, "train", watched)
    sizes = {"segments": 2, "hidden": 20, "epochs": 4, "steps_per_epoch": 150}
    runs = run_study(
        study("word-order", sizes, axes={"generation": [2, 0, 1]}), tmp_path, workers=1
    )
    assert starts == [0, 600, 0, 600, 0]
    assert runs[["speaker_test", "listener_test", "markers_per_phrase"]].min(axis=None) > 0.7
    history = load_history(tmp_path / "s")
    curve = history[history["generation"] == 0]["listener_accuracy"]
    assert runs["listener_speed"][0] == pytest.approx(curve.mean())
    agents = load_agents(tmp_path / "s", Store(tmp_path / "s").records()[0].id)
    said = agents.sender([[1, 1, 3]])
    assert said.symbols[0, :7].tolist() == [12, 5, 10, 13, 7, 9, 0]
    assert agents.receiver(said).symbols[0, :4].tolist() == [1, 1, 3, 0]

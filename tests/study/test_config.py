import pytest

from repro import locations
from repro.errors import InputError
from repro.games.registry import GAMES
from repro.games.signaling.game import Signaling
from repro.games.signaling.settings import SignalingSettings
from repro.study.config import shipped_studies
from repro.study.grid import load_study
from repro.train.run import Run
from tests.cli.test_commands import repro
from tests.study.small import STUDY, write_study


@pytest.mark.parametrize(("profile", "seeds"), [("paper", 10), ("compact", 10), ("quick", 1)])
def test_each_profile_has_the_112_design_cells_in_order_of_seed(profile, seeds):
    study = load_study(shipped_studies(profile)[0])
    assert (study.name, study.profile) == ("signaling", profile)
    assert [run.seed for run in study.runs] == [seed for seed in range(seeds) for _ in range(112)]
    assert len({run.id for run in study.runs}) == 112 * seeds


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs", "epoch", "epoch: unknown key; did you mean epochs"),
        ("seeds = 2", "sedes = 2", "sedes: unknown key"),
        ("seeds = 2", "seeds = 0", "seeds: .*greater than or equal to 1"),
        ("seeds = 2", "seeds = 1000000", "limit of 100000 runs"),
        ("epochs = 4", "seeds = 4", "seeds: belongs at the top"),
        ("epochs = 4", "epochs = 4.5", "epochs: .*integer"),
        ("epochs = 4", "epochs = true", "epochs: .*integer"),
        ("epochs = 4", "max_len = 0", "max_len: .*greater than or equal to 1"),
        ("epochs = 4", "learning_rate = nan", "learning_rate: .*finite"),
        ("epochs = 4", "frozen = true", "frozen = true needs a pretraining"),
        ("epochs = 4", "baseline = true", "baseline: is both"),
        ("[false, true]", '["false"]', "baseline: .*boolean"),
        ("[false, true]", "[]", "baseline: an axis needs"),
        ('"category"', '"imagenet"', "pretraining: .*got 'imagenet'"),
        ('"small"', '"../small"', "name: "),
        ('"signaling"', '"chess"', "game: must be one of signaling"),
        ("seeds = 2", "exclude = [{ frozen = true }]", "frozen is not an axis"),
        ("seeds = 2", "exclude = [{ baseline = 'yes' }]", "exclude: baseline: .*boolean"),
        ("seeds = 2", "seeds = ", "not valid TOML.*line 5"),
    ],
)
def test_a_bad_study_is_refused_by_its_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, STUDY.replace(old, new)))


@pytest.mark.parametrize("spelling", ["false", "False", "[false]"])
def test_false_is_false(tmp_path, spelling):
    path = write_study(tmp_path)
    assert [run.settings.baseline for run in load_study(path).runs[:2]] == [False, True]
    study = load_study(path, [f"baseline={spelling}", f"entropy={spelling}"])
    assert {(run.settings.baseline, run.settings.entropy) for run in study.runs} == {(False, False)}


def test_set_takes_words_numbers_and_lists(tmp_path):
    overrides = ["pretraining=feature", "baseline=true", "learning_rate=[1e-3, .01]", "seeds=1"]
    study = load_study(write_study(tmp_path), overrides)
    found = [(run.settings.pretraining, run.settings.learning_rate) for run in study.runs]
    assert found == [("feature", 0.001), ("feature", 0.01)]


def test_a_file_saved_on_windows_gives_the_same_runs(tmp_path):
    clean = load_study(write_study(tmp_path)).runs
    (tmp_path / "windows.toml").write_bytes(STUDY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_study(tmp_path / "windows.toml").runs == clean


def test_a_profile_keeps_its_name_only_with_its_settings():
    path = shipped_studies("compact")[0]
    assert load_study(path, ["baseline=true", "seeds=1"]).profile == "compact"
    assert load_study(path, ["epochs=2"]).profile == "compact-modified"
    assert load_study(path, ["epochs=[2]"]).profile == "compact-modified"


def test_an_id_follows_the_experiment_and_nothing_else():
    class Later(SignalingSettings):
        distractors: int = 1

    def id_of(settings_type=SignalingSettings, seed=0, **settings):
        return Run(Signaling, settings_type(**settings), seed).id

    assert id_of() == id_of(Later) == id_of(cap_cost=1)
    assert id_of(cap_cost=2) == id_of(cap_cost=2.0)
    assert len({id_of(), id_of(seed=1), id_of(baseline=True), id_of(Later, distractors=2)}) == 4


@pytest.mark.parametrize("profile", ["paper", "compact"])
def test_the_side_studies_change_only_what_they_are_about(profile):
    grid, rates, sensitivity = map(load_study, shipped_studies(profile)[:3])
    plain = grid.runs[0].settings.model_dump(exclude={"autoencoder_steps"})

    def changes(run):
        return {key for key, value in plain.items() if getattr(run.settings, key) != value}

    assert {rates.profile, sensitivity.profile} == {profile}
    assert set().union(*map(changes, rates.runs)) == {"epochs", "learning_rate"}
    expected = [10 ** (-x / 2) for x in range(12, 3, -1)]
    assert [run.settings.learning_rate for run in rates.runs[:9]] == pytest.approx(
        expected, rel=1e-5
    )
    turns = [changes(run) - {"adversarial", "baseline"} for run in sensitivity.runs[:5]]
    assert turns == [set(), {"cap_cost"}, {"length_cost"}, {"gradient_clip"}, {"baseline_window"}]


def test_listed_cells_are_crossed_with_the_axes_and_may_have_fewer_seeds():
    cells = [{"values": [3, 4], "seeds": 1}, {"values": 4, "noise": 0.1}, {"values": 3, "seeds": 2}]
    given = {"name": "s", "game": "objects", "seeds": 3, "cells": cells, "axes": {"cell": ["gru"]}}
    study = load_study(given)
    assert study.axes == ["values", "noise", "cell"]
    found = [(run.seed, run.settings.values, run.settings.noise) for run in study.runs]
    assert found == [(0, 3, 0), (0, 4, 0), (0, 4, 0.1), (1, 3, 0), (1, 4, 0.1), (2, 4, 0.1)]
    assert [r.settings.values for r in load_study(given, ["values=7", "seeds=1"]).runs] == [7, 7]
    for cell, message in ({"valus": 3}, "did you mean values"), ({"seeds": 0}, "has no run"):
        with pytest.raises(InputError, match=message):
            load_study(given | {"cells": [cell]})


@pytest.mark.parametrize("name", GAMES)
def test_a_built_in_game_has_the_name_and_settings_that_it_is_listed_with(name):
    game = GAMES[name].load()
    assert (game.built_in, game.settings) == (name, GAMES[name].settings)


@pytest.mark.parametrize("mistake", ["epocs=3", "epochs=0", "seeds=many"])
@pytest.mark.parametrize("study", ["signaling-quick", "objects/table", "word-order-quick"])
def test_a_mistake_is_refused_before_torch_is_loaded(study, mistake):
    path = locations.bundled("configs") / f"{study}.toml"
    done = repro("run", path, "--set", mistake, PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, mistake.partition("=")[0] in done.stderr) == (2, True)
    assert "pydantic" in loaded
    assert loaded.isdisjoint({"torch", "pandas", "matplotlib"})

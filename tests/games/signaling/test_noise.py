"""Negative controls: agents that are given noise stay at chance on what is held out."""

import numpy as np
import pytest
import torch
from PIL import Image

from repro.api import InputError, run_study
from repro.games.signaling.evaluation import draw_episodes
from tests.games.signaling.small import small_run
from tests.study.small import write_study
from tests.train.helpers import cohort_of

STUDY = """
name = "noise"
game = "signaling"
profile = "quick"
seeds = 10

[settings]
pictures = "noise"
baseline = true
entropy = true
epochs = 6
steps_per_epoch = 150
pretraining = "category"
classifier_steps = 300
learning_rate = 1e-3
batch_size = 64
evaluation_episodes = 1024
"""


def write_noise(folder, categories, each, tint=0):
    rng = np.random.default_rng(0)
    for category, number in np.ndindex(categories, each):
        path = folder / "noise" / f"kind{category}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256 - tint, size=(16, 16, 3), dtype=np.uint8)
        pixels[..., category % 3] += tint
        Image.fromarray(pixels).save(path)
    return write_study(folder, STUDY)


@pytest.mark.parametrize(("categories", "each"), [(2, 25), (8, 10)])
def test_agents_that_learn_noise_by_heart_do_not_converge(engine, tmp_path, categories, each):
    runs = run_study(write_noise(tmp_path, categories, each), tmp_path / "out")
    assert runs["train_ce"].max() > 0.8
    assert not runs["converged"].any()
    assert runs["probe_class_cv"].mean() == pytest.approx(1 / categories, abs=0.2)


@pytest.mark.parametrize(("each", "converges"), [(23, True), (22, False)])
def test_real_categories_pass_their_luck_unless_too_few_are_held_out(
    engine, tmp_path, caplog, each, converges
):
    runs = run_study(write_noise(tmp_path, 2, each, tint=150), tmp_path / "out", {"seeds": 2})
    assert runs["ce"].min() > 0.95
    assert runs["converged"].tolist() == [converges] * 2
    assert ("cannot be told from luck" in caplog.text) != converges


def test_one_held_out_picture_is_refused(tmp_path):
    with pytest.raises(InputError, match="2 held-out pictures, which takes 8 in all: kind0 has 1"):
        run_study(write_noise(tmp_path, 8, 5), tmp_path / "out")


@pytest.mark.parametrize("pictures", [5, 20])
def test_the_target_is_any_other_held_out_picture_of_the_category(engine, pictures):
    cohort = cohort_of([small_run(distinct_target=True, pictures_per_category=pictures)], engine)
    split = cohort.game.split
    categories, shown = draw_episodes(split.evaluation, 65_536, True, cohort._draw("evaluate", 0))
    assert torch.equal(shown[..., :2] // pictures, categories[..., :1].expand(-1, -1, 2))
    assert (shown[..., 0] != shown[..., 1]).all()
    base = int(split.is_base[0].nonzero()[0])
    pairs, held = shown[categories[..., 0] == base][:, :2], max(2, pictures // 5)
    assert len(pairs.unique(dim=0)) == held * (held - 1)
    assert not torch.isin(pairs, split.training.members[0, base, : pictures - held]).any()

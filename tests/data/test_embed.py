import numpy as np
import pytest
import torch
from PIL import Image

from repro.data.embed import embed
from repro.errors import InputError
from tests.cli.test_commands import repro
from tests.conftest import CPU
from tests.games.objects.small import runs_of

timm = pytest.importorskip("timm")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Untrained, in a folder."""
    torch.manual_seed(0)
    folder, network = tmp_path_factory.mktemp("model"), timm.create_model("test_resnet")
    timm.models._hub.save_for_hf(network, folder, safe_serialization=True)
    return str(folder)


def write(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30 + number), (50 * number, 90, 0)).save(folder / name)
    return folder


def test_the_command_gives_vectors_that_a_study_reads(model, tmp_path):
    names = "test/cat/a.png", "train/cat/b.jpg", "train/dog/c.png", "train/dog/d.webp"
    out = tmp_path / "features.npz"
    done = repro("data", "embed", write(tmp_path / "in", *names), "--out", out, "--model", model)
    assert done.returncode == 0, done.stderr
    assert "100%" in done.stderr
    objects = runs_of(data=out, distractors=1)[0].settings.objects
    assert (objects.names.tolist(), objects.schema.classes) == (list(names), ["cat", "dog"])
    assert objects.is_held_out.tolist() == [True, False, False, False]


def test_loose_pictures_have_no_labels_and_each_its_own_vector(model, tmp_path):
    first = embed(write(tmp_path / "a", "1.png", "2.png", "3.png"), tmp_path / "a.npz", model, CPU)
    (tmp_path / "a/1.png").unlink()
    second = embed(tmp_path / "a", tmp_path / "a.npz", model, CPU)
    assert first.keys() == {"features", "names"}
    np.testing.assert_allclose(first["features"][1:], second["features"], atol=1e-5)
    assert not np.allclose(*second["features"], atol=1e-3)


def test_bad_pictures_and_models_are_named_and_nothing_is_written(model, tmp_path):
    folder = write(tmp_path / "in", "good.png")
    with pytest.raises(InputError, match="cannot load the model 'no_such_net'"):
        embed(folder, tmp_path / "a.npz", "no_such_net", CPU)
    (folder / "cut.png").write_bytes((folder / "good.png").read_bytes()[:50])
    with pytest.raises(InputError, match=r"cut\.png cannot be read"):
        embed(folder, tmp_path / "a.npz", model, CPU)
    assert list(tmp_path.iterdir()) == [folder]

import json
import re

import pytest
import torch

from repro.api import Settings, analyze
from repro.data.scene_file import read_scenes
from repro.games.colour.settings import ColourSettings
from repro.games.objects.settings import ObjectsSettings
from repro.games.signaling.settings import SignalingSettings
from repro.games.word_order.settings import WordOrderSettings
from repro.games.zipf.settings import UntrainedSettings, ZipfSettings
from repro.study.grid import load_study
from tests.data.test_collection import write_pictures
from tests.train.guide import DOCS, blocks


def example(page, language, path):
    path.write_text(blocks(page, language)[0])
    return path


def test_the_examples_can_be_read(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))
    assert len(load_study(example("studies.md", "toml", tmp_path / "study.toml")).runs) == 8
    assert read_scenes(example("pictures.md", "json", tmp_path / "scenes.json"))[0] == ["ball.png"]
    assert analyze(example("analyze.md", "csv", tmp_path / "a.csv")).l_token == pytest.approx(
        46 / 15
    )
    write_pictures(tmp_path / "birds")
    (run,) = load_study(example("pictures.md", "toml", tmp_path / "birds.toml")).runs
    assert len(run.settings.source.world.sizes) == 6


def test_the_python_examples_run(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    names = {}
    for block in *blocks("python.md", "python"), *blocks("egg.md", "python"):
        exec(block, names)
    assert len(names["runs"]) == 2


@pytest.mark.parametrize(
    ("pages", "kinds"),
    [
        (["studies.md", "conventions.md"], [SignalingSettings]),
        (["zipf.md"], [ZipfSettings, UntrainedSettings]),
        (["games.md"], [Settings]),
        (["colour.md"], [ColourSettings]),
        (["word-order.md"], [WordOrderSettings]),
        (["objects.md"], [ObjectsSettings]),
    ],
)
def test_every_setting_is_documented_with_its_default(pages, kinds):
    """Defaults are part of runs' ids, so this also makes a change to one deliberate."""
    text = "".join((DOCS / page).read_text() for page in pages)
    rows = re.findall(r'^\| `(\w+)` \| `([\d.]+|".*?"|true|false)` \|', text, re.MULTILINE)
    documented = {name: json.loads(value) for name, value in rows}
    assert documented == {
        key: value for kind in kinds for key, value in kind().model_dump().items()
    }


def test_every_link_leads_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]

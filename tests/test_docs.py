import re

import pytest
import torch

from repro.api import analyze
from repro.data.scene_file import read_scenes
from repro.games.registry import GAMES
from repro.games.zipf.settings import Channel
from repro.study.grid import load_study
from tests.data.test_collection import write_pictures
from tests.train.guide import DOCS, blocks
from tools import docs
from tools.settings_tables import kind_of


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


@pytest.mark.parametrize("page", docs.PAGES, ids=lambda page: page.name)
def test_its_tables_are_those_of_the_code_and_of_the_records(page):
    """`make docs` writes them. Defaults are part of runs' ids, so never change one."""
    assert page.read_text() == docs.filled(page.read_text())


def test_every_setting_is_documented():
    blocks = (found for page in docs.PAGES for found in docs.BLOCK.findall(page.read_text()))
    tables = [words.split() for kind, words in blocks if kind == "settings"]
    listed = {(kind_of(game), name) for game, *names in tables for name in names}
    listed |= {(kind_of("zipf-untrained"), name) for name in Channel.model_fields}
    kinds = map(kind_of, ["any", *GAMES])
    assert listed == {(kind, name) for kind in kinds for name in kind().model_dump()}


def test_every_link_leads_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]

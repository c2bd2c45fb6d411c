import json
import re
from pathlib import Path

from repro.data.scene_file import read_scenes
from repro.games.signaling.settings import SignalingSettings
from repro.study.grid import load_study

DOCS = Path(__file__).parents[1] / "docs"


def example(page, language, path):
    path.write_text(re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1])
    return path


def test_the_examples_can_be_read(tmp_path):
    assert len(load_study(example("studies.md", "toml", tmp_path / "study.toml")).runs) == 8
    assert read_scenes(example("pictures.md", "json", tmp_path / "scenes.json"))[0] == ["ball.png"]


def test_every_setting_is_documented_with_its_default():
    """Defaults are part of runs' ids, so this also makes a change to one deliberate."""
    text = (DOCS / "studies.md").read_text() + (DOCS / "conventions.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", text, re.MULTILINE)
    documented = {name: json.loads(value) for name, value in rows}
    assert documented == SignalingSettings().model_dump()

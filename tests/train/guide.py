"""The games of docs/games.md, as files in a user's folder."""

import re
from pathlib import Path

from repro.train.run import Run
from repro.train.source import load_game

DOCS = Path(__file__).parents[2] / "docs"
BRIEF = {"epochs": 4, "steps_per_epoch": 8, "batch_size": 19}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


SOURCES = dict(zip(["naming", "pointing", "pupil"], blocks("games.md", "python"), strict=True))


def write_guide(folder, *edits):
    """Each edit replaces some text in naming.py. It gives the study's path."""
    folder.mkdir(exist_ok=True)
    naming = SOURCES["naming"]
    for old, new in edits:
        assert old in naming
        naming = naming.replace(old, new)
    for name, text in (SOURCES | {"naming": naming}).items():
        (folder / f"{name}.py").write_text(text)
    (folder / "mine.toml").write_text(blocks("games.md", "toml")[0])
    return folder / "mine.toml"


def guide_run(folder, name, seed=0, edits=(), **changes):
    write_guide(folder, *edits)
    game = load_game(folder / f"{name}.py", name.title())
    return Run(game, game.settings(**BRIEF | changes), seed)

"""`python -m tests.report.test_lexicon` writes the report's sheet of pictures again."""

import io

import numpy as np
import pytest
from PIL import Image

from repro.data.pictures import SCENE_SEED, Rendered
from repro.data.raycast import render
from repro.data.scenes import draw_scenes
from repro.records.record import Lexicon
from repro.report.lexicon import (
    SHEET,
    SHEET_COLUMNS,
    SHEET_SIDE,
    gallery,
    symbol_information,
)

# Symbol 1 means red, and 2 is noise.
LEXICON = Lexicon(
    attributes={name: list(values) for name, values in Rendered(1).world.attributes.items()},
    entries=[
        ([0, 0, 1, 0, 1], [0], 3),
        ([0, 0, 1, 0, 1], [2, 0], 1),
        ([0, 1, 1, 0, 1], [1, 0], 3),
        ([0, 1, 1, 0, 1], [2, 1, 0], 1),
    ],
)


def fresh_sheet():
    pictures = render(draw_scenes(SHEET_COLUMNS, SCENE_SEED), SHEET_SIDE)
    rows = pictures.unflatten(0, (-1, SHEET_COLUMNS)).transpose(1, 2)
    return rows.reshape(-1, SHEET_COLUMNS * SHEET_SIDE, 3).numpy()


def test_the_sheet_shows_what_the_ray_caster_draws():
    stored = np.array(Image.open(io.BytesIO(SHEET.read_bytes())), dtype=float)
    assert np.abs(stored - fresh_sheet()).mean() < 0.01


def test_a_card_has_its_categorys_pictures_and_messages():
    blue, red = gallery(LEXICON, "a run").cards
    assert (blue.title, blue.lines) == ("cube blue up left big", ["75%: (empty)", "25%: 2"])
    assert (red.title, red.lines) == ("cube red up left big", ["75%: 1", "25%: 2 1"])
    for card, main_channel in [(blue, 2), (red, 0)]:
        assert np.array(Image.open(io.BytesIO(card.png)))[15, 15].argmax() == main_channel


def test_a_symbol_is_credited_with_the_feature_it_names():
    found = symbol_information(LEXICON)
    assert found == {1: pytest.approx([0, 1, 0, 0, 0]), 2: pytest.approx([0] * 5)}


if __name__ == "__main__":
    Image.fromarray(fresh_sheet()).save(str(SHEET), optimize=True)

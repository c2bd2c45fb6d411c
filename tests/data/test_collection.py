import shutil
import struct
import zlib
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

from repro.data import labelling
from repro.data.collection import read_collection
from repro.data.export import study_scenes
from repro.data.images import read_image
from repro.data.pictures import Collected
from repro.errors import InputError

COLORS, PLACES = (
    {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)},
    ("top", "low"),
)


def draw(path, color="red", place="top", seed=0):
    pixels = np.random.default_rng(seed).integers(90, 130, (20 + seed, 30, 3), dtype=np.uint8)
    pixels[slice(10) if place == "top" else slice(10, None)] = COLORS[color]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_pictures(folder):
    """Six categories of 8 to 10 pictures, labelled by their names, and by a CSV."""
    rows = [(c, p, i) for n, c in enumerate(COLORS) for p in PLACES for i in range(8 + n)]
    lines = ["file,color,place"]
    for index, (color, place, seed) in enumerate(rows):
        draw(folder / "flat" / f"{index}_{color}_{place}.png", color, place, seed)
        lines.append(f"flat/{index}_{color}_{place}.png,{color},{place}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def test_names_a_csv_and_subfolders_label_pictures_alike(tmp_path):
    listed = read_collection(write_pictures(tmp_path))
    assert listed.world.attributes == {"color": ["blue", "green", "red"], "place": ["low", "top"]}
    assert listed.world.sizes == [10, 10, 9, 9, 8, 8]
    named = read_collection(tmp_path / "flat")
    assert (named.world[1:], named.files) == (listed.world[1:], listed.files)
    assert [int(file.name.split("_")[0]) for file in named.files[38:46]] == [*range(8, 16)]

    for file in named.files:
        (tmp_path / "classes" / file.stem.split("_")[1] / "deeper").mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(file, tmp_path / "classes" / file.stem.split("_")[1] / "deeper")
    for junk in "._1.png", "notes.txt":
        (tmp_path / "classes/red" / junk).write_text("no picture")
    world = read_collection(tmp_path / "classes").world
    assert (world.attributes, world.sizes) == ({"class": ["blue", "green", "red"]}, [20, 18, 16])


def test_a_spreadsheets_csv_is_the_clean_one(tmp_path):
    path = write_pictures(tmp_path)
    header, *rows = path.read_text().replace(",", ";").replace("/", "\\").splitlines()
    saved = tmp_path / "saved.csv"
    saved.write_text(
        "\r\n".join(["My pictures;;", ";;", header.title(), *rows[::-1], ";;"]), "utf-8-sig"
    )
    assert read_collection(saved) == read_collection(path)


def test_pictures_are_named_by_content_and_not_by_place(tmp_path):
    first = Collected.read(write_pictures(tmp_path / "here"))
    assert Collected.read(write_pictures(tmp_path / "there")) == first
    draw(tmp_path / "there/flat/0_red_top.png", seed=9)
    assert Collected.read(tmp_path / "there/labels.csv") != first


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda flat: [f.unlink() for f in flat.glob("[0-3]_*")], "red top has 4"),
        (lambda flat: draw(flat / "stray.png"), "must be named as .*stray.png"),
        (lambda flat: draw(flat / "sub/1.png"), "subfolders of pictures"),
        (
            lambda flat: shutil.copy(flat.parent / "labels.csv", flat),
            "set pictures to .*labels.csv",
        ),
        (lambda flat: [f.unlink() for f in flat.iterdir()], "has no pictures"),
    ],
)
def test_a_bad_folder_is_refused_by_cause(tmp_path, damage, message):
    write_pictures(tmp_path)
    damage(tmp_path / "flat")
    with pytest.raises(InputError, match=message):
        read_collection(tmp_path / "flat")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.png,red,top", "missing or unreadable: .*gone.png"),
        ("flat/0_red_top.png,blue,top", "0_red_top.png is listed 2 times"),
        ("other.png,,top", "line 56 has no color"),
    ],
)
def test_a_bad_csv_is_refused_by_cause(tmp_path, line, message):
    path = write_pictures(tmp_path)
    path.write_text(f"{path.read_text()}\n{line}")
    with pytest.raises(InputError, match=message):
        read_collection(path)


def test_too_many_pictures_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "MAX_PICTURES", 10)
    for path in write_pictures(tmp_path), tmp_path / "flat":
        with pytest.raises(InputError, match="limit of 10"):
            read_collection(path)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *(("L", suffix) for suffix in ("png", "JPG", "bmp", "pgm", "gif", "webp")),
        *((mode, "png") for mode in ("P", "LA", "RGBA", "I;16")),
        *((mode, "tif") for mode in ("CMYK", "F", "I")),
    ],
)
def test_every_mode_gives_the_same_grays(tmp_path, mode, suffix):
    grays = np.array([[40, 200]], dtype=np.uint8).repeat(24, 0).repeat(16, 1)
    deep = {
        "I;16": grays.astype(np.uint16) * 257,
        "I": grays.astype(np.int32) * 257,
        "F": grays / 255,
    }
    image = Image.fromarray(deep[mode]) if mode in deep else Image.fromarray(grays).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    assert np.abs(read_image(tmp_path / f"a.{suffix}", 2) - np.array([[40], [200]])).max() <= 2


def test_a_picture_is_turned_upright_and_laid_on_white(tmp_path):
    image, exif = Image.new("RGBA", (2, 2)), Image.Exif()
    image.putpixel((0, 0), (0, 0, 0, 255))
    exif[274] = 6  # to be turned clockwise
    image.save(tmp_path / "a.png", exif=exif)
    assert read_image(tmp_path / "a.png", 2)[..., 0].tolist() == [[255, 0], [255, 255]]


def test_copies_within_a_category_are_left_out(tmp_path, caplog):
    write_pictures(tmp_path)
    flat = tmp_path / "flat"
    clean = read_collection(flat)
    shutil.copy(flat / "0_red_top.png", flat / "100_red_top.png")
    assert read_collection(flat) == clean
    assert "100_red_top.png" in caplog.text

    for file in flat.glob("[1-4]_*"):
        file.unlink()
    with pytest.raises(InputError, match=r"distinct pictures: .* has 4"):
        read_collection(flat)


def test_a_scene_has_one_name_in_a_trial_and_in_the_full_set():
    def places(per_category):
        names, scenes = study_scenes(per_category)
        return dict(zip(names, scenes.position.tolist(), strict=True))

    assert len(places(6)) == 6 * 32
    assert places(2).items() <= places(6).items()


@pytest.mark.parametrize(
    ("pixels", "suffix", "message"),
    [
        (np.array([[0, 4095]], np.uint16), "png", "a sixteenth of its levels"),
        (np.array([[0, 255]], np.uint16), "png", "a sixteenth of its levels"),
        (np.array([[32_000, 33_000]], np.uint16), "png", "a sixteenth of its levels"),
        (np.array([[0, 255]], np.int32), "tif", "a sixteenth of its levels"),
        (np.array([[[0, 0, 0, 0], [255] * 4]], np.uint8), "png", "blank when laid on white"),
    ],
)
def test_a_picture_that_would_lose_its_content_is_refused(tmp_path, pixels, suffix, message):
    Image.fromarray(pixels).save(tmp_path / f"a.{suffix}")
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / f"a.{suffix}", 2)


@pytest.mark.parametrize(("top", "is_read"), [(255, False), (65_535, True)])
def test_deep_colour_is_held_to_the_same_rule(tmp_path, top, is_read):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header, row = struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0), struct.pack(">B3H", 0, top, 0, 0)
    chunks = map(chunk, [b"IHDR" + header, b"IDAT" + zlib.compress(row), b"IEND"])
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    with nullcontext() if is_read else pytest.raises(InputError, match="a sixteenth"):
        assert read_image(tmp_path / "a.png", 1).tolist() == [[[255, 0, 0]]]


@pytest.mark.parametrize("suffix", ["avif", "webp", "tif", "gif", "jpg"])
def test_a_corrupt_picture_is_read_or_named(tmp_path, suffix):
    path, refused = tmp_path / f"a.{suffix}", 0
    draw(path)
    whole = path.read_bytes()
    for place in range(12, len(whole), max(1, len(whole) // 40)):
        path.write_bytes(whole[:place] + bytes(8) + whole[place + 8 : -9])
        try:
            assert read_image(path, 2).shape == (2, 2, 3)
        except InputError:
            refused += 1
    assert refused

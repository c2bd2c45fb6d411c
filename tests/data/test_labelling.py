import os
import unicodedata
from pathlib import Path

import pytest
import torch

from repro.data.collection import read_collection
from repro.data.split import draw_split, require_possible
from repro.errors import InputError
from tests.conftest import CPU
from tests.data.test_collection import draw

ANIMALS = "cat", "dog", "fox"
PARTS = {"train": range(6), "val": range(6, 9)}


def lay_out(folder, pattern):
    files = {
        folder / pattern.format(part=part, animal=animal, Animal=animal.title(), n=seed): (
            animal,
            part,
            seed,
        )
        for animal in ANIMALS
        for part, seeds in PARTS.items()
        for seed in seeds
    }
    for file, (_, _, seed) in files.items():
        draw(file, seed=seed)
    return files


def assert_is_the_users_split(found, files):
    assert [[label.lower() for label in own] for own in found.world.attributes.values()] == [
        [*ANIMALS]
    ]
    split = draw_split([0, 1], found.world, CPU)
    for pool, part in (split.training, "train"), (split.evaluation, "val"):
        in_use = torch.arange(pool.members.shape[2]) < pool.sizes[..., None]
        shown = {found.files[index] for index in pool.members[in_use]}
        assert shown == {file for file, (_, own, _) in files.items() if own == part}


@pytest.mark.parametrize(
    "pattern",
    [
        "{part}/{animal}/{n}.png",
        "{animal}/{part}/{n}.png",
        "{part}/{n}_{animal}.png",
        "seg_{part}/{animal}/{n}.png",
    ],
)
def test_folders_give_the_classes_and_the_users_split(tmp_path, pattern):
    files = lay_out(tmp_path, pattern)
    assert_is_the_users_split(read_collection(tmp_path), files)


def test_a_column_gives_the_users_split_and_case_makes_no_class(tmp_path):
    files = lay_out(tmp_path, "{n}{animal}.png")
    rows = [f"{f.name},{a.title() if p == 'val' else a},{p}" for f, (a, p, _) in files.items()]
    (tmp_path / "labels.csv").write_text("\n".join(["file,animal,split", *rows]))
    assert_is_the_users_split(read_collection(tmp_path / "labels.csv"), files)
    (tmp_path / "labels.csv").write_text(
        "\n".join(["file,animal,split", *rows]).replace("val", "2")
    )
    with pytest.raises(InputError, match="split must be train, val or test, and not 2"):
        read_collection(tmp_path / "labels.csv")


def test_a_class_may_be_named_train(tmp_path):
    lay_out(tmp_path, "{animal}/{n}.png")
    (tmp_path / "fox").rename(tmp_path / "train")
    world = read_collection(tmp_path).world
    assert (world.attributes, world.trained) == ({"class": ["cat", "dog", "train"]}, None)


def test_a_split_that_holds_out_too_little_is_refused(tmp_path):
    lay_out(tmp_path, "{part}/{animal}/{n}.png")
    for seed in 6, 7:
        (tmp_path / f"val/dog/{seed}.png").unlink()
    with pytest.raises(InputError, match="2 held-out pictures in val or test: dog has 1"):
        require_possible(read_collection(tmp_path).world, "parity", pairs=True)


@pytest.mark.parametrize("on_disk", [os.fsdecode(b"caf\xe9"), "cafe\u0301", "café"])
def test_accents_in_any_bytes_are_found_and_read(tmp_path, on_disk):
    files = lay_out(tmp_path / "all", "{animal}/{n}.png")
    (tmp_path / "all/cat").rename(tmp_path / "all" / on_disk)
    in_folders = read_collection(tmp_path / "all")
    assert unicodedata.normalize("NFC", in_folders.world.label(0)) == "café"

    rows = (f"{Path('all', a, f.name)},{a}".replace("cat", "café") for f, (a, *_) in files.items())
    (tmp_path / "labels.csv").write_text("\n".join(["file,class", *rows]))
    assert read_collection(tmp_path / "labels.csv").files == in_folders.files

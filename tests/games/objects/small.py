"""Runs of the objects game that train in a moment."""

import itertools

import numpy as np

from repro.study.grid import load_study

TINY = {"epochs": 2, "steps_per_epoch": 6, "batch_size": 32, "hidden": 16, "values": 4}


def study(seeds=1, axes=None, **settings):
    kept = {name: value for name, value in TINY.items() if name not in (axes or {})}
    kept = {name: x for name, x in kept.items() if name != "values" or "data" not in settings}
    own = {"settings": kept | settings, "axes": axes or {}}
    return {"name": "s", "game": "objects", "seeds": seeds, **own}


def runs_of(seeds=1, **settings):
    return load_study(study(seeds, **settings)).runs


ROWS = list(
    itertools.product(
        ["red", "green", "blue", "yellow", "black", "white"],
        ["cube", "ball", "cone", "ring", "star"],
        ["small", "middling", "large"],
    )
)


def write_table(folder, header="colour,shape,size", rows=ROWS):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    (path := folder / "table.csv").write_text("\n".join(lines) + "\n")
    return path


def clusters(count=1800, width=48, classes=30):
    """Unscaled vectors, and their labels."""
    rng, labels = np.random.default_rng(0), np.arange(count) % classes
    features = rng.normal(size=(classes, width))[labels] + rng.normal(size=(count, width)) / 2
    return features * rng.uniform(1, 300, width) + rng.normal(size=width) * 1000, labels


def write_vectors(folder, **sizes):
    features, labels = clusters(**sizes)
    np.savez(path := folder / "vectors.npz", features=features, labels=labels)
    return path

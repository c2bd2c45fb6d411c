"""Packages that only some commands need."""

from importlib.util import find_spec

from repro.errors import InputError

# Each extra, with a module that shows it is installed, and what it is for.
EXTRAS = {
    "slurm": ("submitit", "--executor slurm"),
    "tensorboard": ("tensorboard", "--tensorboard"),
    "vpython": ("vpython", "--backend vpython"),
}


def is_installed(extra: str) -> bool:
    return find_spec(EXTRAS[extra][0]) is not None


def remedy(extra: str) -> str:
    return f"run pip install '.[{extra}]' in a clone of repro"


def require(extra: str) -> None:
    if not is_installed(extra):
        module, use = EXTRAS[extra]
        raise InputError(f"{use} needs {module}: {remedy(extra)}")

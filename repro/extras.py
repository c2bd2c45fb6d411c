"""Packages that only some commands need."""

from importlib.util import find_spec

from repro.errors import InputError

# Each extra, with the modules that show it is installed, and what it is for.
EXTRAS = {
    "embed": (["timm", "torchvision"], "repro data embed"),
    "slurm": (["submitit"], "--executor slurm"),
    "tensorboard": (["tensorboard"], "--tensorboard"),
    "vpython": (["vpython", "playwright"], "--backend vpython"),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, EXTRAS[extra][0]))


def remedy(extra: str) -> str:
    return f"run pip install '.[{extra}]' in a clone of repro"


def require(extra: str) -> None:
    if not is_installed(extra):
        modules, use = EXTRAS[extra]
        raise InputError(f"{use} needs {' and '.join(modules)}: {remedy(extra)}")

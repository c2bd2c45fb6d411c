"""The options that `repro all` and `repro run` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

_SLURM = "With --executor slurm"

Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]


@dataclass(frozen=True)
class TrainingOptions:
    out: Annotated[
        Path | None, Option(help="The output folder.", show_default="out/PROFILE", file_okay=False)
    ] = None
    as_of: Annotated[
        Literal["0.1"] | None, Option(help="Take the profile's settings from that release.")
    ] = None
    device: Device = "auto"
    backend: Annotated[str, Option(help="auto, native (C++, CUDA) or reference (PyTorch).")] = (
        "auto"
    )
    workers: Annotated[int | None, Option(min=1, help="Most cores to use.", show_default="all")] = (
        None
    )
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Train only part I of N, counted from 1.")
    ] = None
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write TensorBoard logs.")] = False
    messages_every: Annotated[
        int | None, Option(min=1, metavar="K", help="Write every K-th epoch's messages as CSV.")
    ] = None
    scores_every: Annotated[
        int | None, Option(min=1, metavar="K", help="Take topsim and the like every K-th epoch.")
    ] = None
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the runs, memory and time, and train nothing.")
    ] = False
    executor: Annotated[Literal["local", "slurm"], Option(help="Where to train.")] = "local"
    partition: Annotated[
        str | None, Option(help="The partition to use.", rich_help_panel=_SLURM)
    ] = None
    time_limit: Annotated[
        int, Option(min=5, help="Minutes before a job is requeued.", rich_help_panel=_SLURM)
    ] = 240
    gpus: Annotated[int, Option(min=0, help="GPUs for each job.", rich_help_panel=_SLURM)] = 1
    cpus: Annotated[int, Option(min=1, help="Cores for each job.", rich_help_panel=_SLURM)] = 4
    jobs: Annotated[
        int, Option(min=1, max=1000, help="How many jobs share the runs.", rich_help_panel=_SLURM)
    ] = 8
    sbatch: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="As in account=lab; repeatable.", rich_help_panel=_SLURM),
    ] = None


SLURM_ONLY = "partition", "time_limit", "gpus", "cpus", "jobs", "sbatch"


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field in place of the command's first parameter, which gets them all."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(TrainingOptions).parameters

    def expanded(**values: Any) -> None:
        command(TrainingOptions(**{name: values.pop(name) for name in shared}), **values)

    expanded.__doc__ = command.__doc__
    expanded.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in [*own, *shared.values()]}
    return expanded

"""Spreads an assignment over a Slurm job array, and waits for it."""

import logging
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from repro.errors import InputError, ReproError
from repro.study.allocator import keep_freed_memory
from repro.study.assignment import Assignment

log = logging.getLogger(__name__)

_MOST_REQUEUES = 1000  # after a time limit; pre-emptions are not counted
_WARNING_SECONDS = 60  # before the time limit
_LONGEST_PAUSE = 30.0  # between questions to the controller
_GPU_OPTIONS = {"gres", "gpus", "gpus_per_node", "gpus_per_task"}
_USERS_VARIABLES = "SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT"  # as prefixes
_MEMORY_OPTIONS, _MEMORY_PER_CORE = {"mem", "mem_per_cpu", "mem_per_gpu"}, "4G"


@dataclass(frozen=True)
class Cluster:
    partition: str | None
    minutes: int
    gpus: int  # for each job
    cpus: int
    jobs: int
    options: Mapping[str, str] = field(default_factory=dict)  # for sbatch


class _Job(submitit.helpers.Checkpointable):
    """Requeued as it is: the checkpoints in the output folder are its state."""

    def __call__(self, assignment: Assignment) -> None:
        package = logging.getLogger("repro")
        package.handlers, package.propagate = [logging.StreamHandler()], False
        package.setLevel(logging.INFO)
        keep_freed_memory()
        assignment.train()


def require_slurm(cluster: Cluster, out: Path) -> None:
    """These texts go into the job's script, where a line break would begin a command."""
    folder = str(out.absolute())
    sbatch = {f"--sbatch {key}": value for key, value in cluster.options.items()}
    for option, text in {"--partition": cluster.partition or "", "--out": folder, **sbatch}.items():
        if not text.isprintable():
            raise InputError(
                f"{option} has a line break or the like, which Slurm cannot take: {text!r}"
            )
    if special := sorted(set(folder) & set("%\\")):
        raise InputError(
            f"Slurm reads {special[0]} in a path as a pattern, so --out cannot be {folder}"
        )
    if shutil.which("sbatch") is None:
        raise InputError("--executor slurm needs sbatch; run it on a cluster's login node")


def train_on_slurm(assignment: Assignment, cluster: Cluster) -> None:
    """If this is interrupted, it cancels the jobs."""
    device = "cuda" if cluster.gpus else "cpu"
    whole = replace(assignment, out=assignment.out.absolute(), device=device)
    shares = (whole.share(index, cluster.jobs, by_seed=True) for index in range(cluster.jobs))
    parts = [part for part in shares if part.unfinished()]
    if not parts:
        log.info("Every run is finished.")
        return
    jobs = _submit(parts, cluster)
    array = jobs[0].job_id.partition("_")[0]
    try:
        logs = jobs[0].paths.folder
        log.info("Slurm job %s has %d parts, and its logs are in %s", array, len(jobs), logs)
        _wait(array, whole)
    except BaseException:
        subprocess.run(["scancel", array], check=False)
        raise
    for job, part in zip(jobs, parts, strict=True):
        if part.unfinished():
            raise ReproError(
                f"Slurm job {job.job_id} ended with {part.unfinished()} runs to go; see "
                f"{job.paths.stdout}. The same command carries on."
            )


def _submit(parts: list[Assignment], cluster: Cluster) -> list[submitit.Job[Any]]:
    executor = submitit.SlurmExecutor(parts[0].out / ".slurm", max_num_timeout=_MOST_REQUEUES)
    # In submitit's spelling, so that each replaces our own line.
    options = {key.replace("-", "_"): value for key, value in cluster.options.items()}
    asked = options.keys()
    executor.update_parameters(
        job_name="repro",
        partition=cluster.partition,
        time=cluster.minutes,
        gpus_per_node=None if asked & _GPU_OPTIONS else cluster.gpus or None,
        mem_per_cpu=None if asked & _MEMORY_OPTIONS else _MEMORY_PER_CORE,
        wckey=None,  # some sites refuse one that they do not know
        cpus_per_task=cluster.cpus,
        ntasks_per_node=1,
        signal_delay_s=_WARNING_SECONDS,
        stderr_to_stdout=True,
        # Some releases of Slurm do not pass the job's cores on to srun.
        srun_args=[f"--cpus-per-task={cluster.cpus}"],
        additional_parameters={"requeue": True, **options},
    )
    kept = {name: value for name, value in os.environ.items() if name.startswith(_USERS_VARIABLES)}
    try:
        with submitit.helpers.clean_env():  # a job's own SLURM_* would rule those that it submits
            os.environ.update(kept)
            return executor.map_array(_Job(), parts)  # type: ignore[no-untyped-call]
    except FailedJobError as error:
        raise InputError(f"Slurm refused the job: {' '.join(str(error).split())}") from error


def _wait(array: str, assignment: Assignment) -> None:
    """By squeue, since submitit's own wait needs accounting, which not every cluster keeps."""
    pause, left = 1.0, None
    while True:
        time.sleep(pause)
        pause = min(1.1 * pause, _LONGEST_PAUSE)
        queue = subprocess.run(
            ["squeue", "--me", "--all", "--noheader", "--format=%F"], capture_output=True, text=True
        )
        if left != (left := assignment.unfinished()):
            log.info("%d runs to go", left)
        # A controller that does not answer says nothing about the job.
        if queue.returncode == 0 and array not in queue.stdout.split():
            return

"""What `repro all` and `repro run` do and say."""

import re
import sys
from collections.abc import Sequence
from functools import partial

from repro import extras
from repro.cli import container
from repro.cli.options import SLURM_ONLY, TrainingOptions
from repro.cli.progress import progress_bar
from repro.cli.reporting import report_and_print
from repro.errors import InputError
from repro.ops.backend import choose_devices
from repro.study.assignment import Assignment, announcement
from repro.study.grid import Study
from repro.study.progress import duration, logged_lines


def train_and_report(studies: Sequence[Study], options: TrainingOptions) -> None:
    _refuse_unused(options)
    choose_devices(options.device)
    if options.as_of:
        studies = [study.as_of(options.as_of) for study in studies]
    out = options.out or container.default_output() / studies[0].profile
    how = options.device, options.backend, options.workers
    every = options.messages_every, options.scores_every
    assignment = Assignment(studies, out, *how, options.tensorboard, *every)
    assignment.require_epochs_due()
    if options.shard:
        assignment = assignment.share(*_parse_shard(options.shard))
    if not assignment.studies:
        print(f"Shard {options.shard} has no runs.")
    elif options.dry_run:
        _print_plans(assignment, options)
    else:
        _train(assignment, options)
        report_and_print([out], out)
        container.say_how_to_keep(out)


def _train(assignment: Assignment, options: TrainingOptions) -> None:
    train = partial(assignment.train, progress_bar if sys.stderr.isatty() else logged_lines)
    if options.executor == "slurm":
        extras.require("slurm")
        from repro.study.slurm import Cluster, require_slurm, train_on_slurm

        sizes = options.time_limit, options.gpus, options.cpus, options.jobs
        cluster = Cluster(options.partition, *sizes, dict(map(_parse_sbatch, options.sbatch or [])))
        require_slurm(cluster, assignment.out)
        train = partial(train_on_slurm, assignment, cluster)
    container.require_writable(assignment.out)
    with assignment.enrolled():
        container.say_how_to_keep(assignment.out)
        train()


def _print_plans(assignment: Assignment, options: TrainingOptions) -> None:
    plans = assignment.plans(rough=True)
    for plan in plans:
        print(announcement(plan))
        designs = [plan.study.design(run) for run in plan.study.runs]
        print(f"  seeds: {len({design.seed for design in designs})}, from {designs[0].seed}")
        for axis in plan.study.axes:
            values = dict.fromkeys(str(design.settings[axis]) for design in designs)
            print(f"  {axis}: {', '.join(values)}")
    seconds = sum(plan.seconds for plan in plans)
    line = f"In all: {sum(plan.runs for plan in plans)} runs, about {duration(seconds)} to train"
    if options.executor == "slurm":
        line += f" as measured here; {options.jobs} jobs would share that"
    disk = sum(job.disk for plan in plans for job in plan.jobs)
    print(f"{line}. They will take about {disk / 1e9:.2g} GB of disk.")


def _refuse_unused(options: TrainingOptions) -> None:
    for name in ["device"] if options.executor == "slurm" else SLURM_ONLY:
        if getattr(options, name) != getattr(TrainingOptions(), name):
            option = name.replace("_", "-")
            raise InputError(f"--{option} has no effect with --executor {options.executor}")


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard takes I/N with I from 1 to N, such as 1/4, not {text!r}")
    return int(found[1]) - 1, int(found[2])


def _parse_sbatch(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"([a-z][a-z-]*)=(.+)", text)
    if not found:
        raise InputError(f"--sbatch takes KEY=VALUE, such as account=lab, not {text!r}")
    return found[1], found[2]

"""What `repro all` and `repro run` do and say."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch

from repro.cli.progress import duration, showing_progress
from repro.cli.reporting import report_and_print
from repro.ops.backend import choose_engine
from repro.records.store import Store
from repro.study.grid import Study
from repro.study.local import execute
from repro.study.plan import Plan, make_plan


def train_and_report(
    studies: Sequence[Study],
    out: Path | None,
    device: torch.device,
    backend: str,
    workers: int | None,
    dry_run: bool,
) -> None:
    out = out or Path("out", studies[0].profile)
    stores = [Store(out / study.name) for study in studies]
    engine = choose_engine(device, backend)
    with ExitStack() as locks:
        for store in [] if dry_run else stores:
            locks.enter_context(store.exclusive())
        plans = [make_plan(*pair, engine, workers) for pair in zip(studies, stores, strict=True)]
        for plan in plans:
            print(_announcement(plan), file=sys.stdout if dry_run else sys.stderr, flush=True)
        if dry_run:
            return
        for plan in plans:
            with showing_progress(plan.study.name, plan.runs) as show:
                execute(plan, show)
        report_and_print(out, out)


def _announcement(plan: Plan) -> str:
    study, total = plan.study, len(plan.study.runs)
    start = f"{study.name}, {study.profile} profile:"
    if not plan.jobs:
        return f"{start} {total} of {total} runs are finished."
    return (
        f"{start} {plan.runs} of {total} runs to train on {plan.engine.hardware}, with "
        f"{plan.engine.backend} ops and {plan.workers} at a time; about {duration(plan.seconds)}."
    )

"""Migrates checkpoint format 1, in which each of the two games had its own arrays."""

import math
from pathlib import Path

import torch

from repro.errors import ReproError
from repro.files import digest
from repro.games.signaling.evaluation import Metrics
from repro.games.signaling.pretraining import Pretraining
from repro.games.zipf.game import Zipf
from repro.ops.backend import Engine
from repro.ops.native import Backend
from repro.records.checkpoint import format_of, saved_step
from repro.records.record import UNSAID_AT_FIRST
from repro.records.store import Store
from repro.train.cohort import Cohort, Snapshot
from repro.train.journal import FIRST_LOSSES, Checkpoint, Journal, load_tensors, plain, save_tensors
from repro.train.run import Run

_AGENTS = "sender", "receiver"


def migrate(run: Run, store: Store, backend: Backend) -> None:
    """Call it with the run claimed. A file is replaced whole, and old encoders are left."""
    path = old = store.checkpoint_path(run.id)
    if store.is_finished(run.id):
        return
    if run.game is Pretraining and _could_be_format_1(run) and not path.exists():
        encoder = store.folder.parent / ".encoders" / f"{_encoder_id(run)}.safetensors"
        if encoder.exists():
            arrays = load_tensors(encoder)
            state = {"encoder.flat": arrays["weights"], "encoder.moments": arrays["moments"]}
            return save_tensors(store.weights_path(run.id), state, run.steps)
        old = encoder.with_suffix(".checkpoint")
    if old.exists() and format_of(old) == "1":
        try:
            _converted(run, old, backend).save(path)
        except (KeyError, RuntimeError) as error:
            raise ReproError(
                f"{old} is damaged ({error}); delete it to redo its training"
            ) from error


def _could_be_format_1(run: Run) -> bool:
    return all(getattr(run.settings, k) == v for k, v in UNSAID_AT_FIRST["signaling"].items())


def _encoder_id(run: Run) -> str:
    s = run.settings
    encoder = [f"{s.encoder.title()}Encoder", s.hidden, s.resolution]
    encoder += [s.patch_channels, s.block_channels] * (s.encoder == "compact")
    recipe = {"encoder": encoder, "objective": s.objective, "agent": s.agent, "seed": run.seed}
    schedule = {"steps": s.steps_per_epoch, "batch_size": s.batch_size, "rate": s.learning_rate}
    return digest(recipe | schedule | {"source": s.source.name, "split": s.split})


def _converted(run: Run, path: Path, backend: Backend) -> Checkpoint:
    old, step = load_tensors(path), saved_step(path)
    cohort = Cohort([run], Engine(torch.device("cpu"), backend))
    # One flat vector held these, with each encoder before its agent.
    sizes = {name: descent.weights.numel() for name, descent in cohort.descents.items()}
    order = sorted(
        sizes, key=lambda n: (n.startswith(("receiver", "listener")), "encoder" not in n)
    )

    def by_layer(flat: torch.Tensor, prefix: str = "") -> Snapshot:
        pieces = flat.flatten().split([sizes[name] for name in order])
        return {prefix + name: piece for name, piece in zip(order, pieces, strict=True)}

    game = by_layer(old["weights"])
    trainer = by_layer(old["square" if run.game is Zipf else "square_avg"], "square.")
    if run.game is Pretraining:
        game["encoder.moments"] = old["moments"][0]
        return Checkpoint(step, Journal(), game, {}, trainer)

    if run.game is Zipf:
        trainer |= by_layer(old["mean"], "mean.")
        game |= {"baseline.recent": old["total_cost"].view(1), "baseline.batches": _count(step)}
        metrics, success = ["accuracy", "weighted_accuracy", "l_type", "l_token"], "accuracy"
    else:
        game |= _signaling_buffers(old, step)
        if run.settings.kl_weight:
            slow = by_layer(old["slow_weights"], "slow.copy.")
            game |= {n.replace("sender.", ""): w for n, w in slow.items() if "sender." in n}
            game["slow.started"] = _count(1)
        metrics, success = [*Metrics._fields], "ce"
    reported = game | by_layer(old["reported_weights"]) | _moments(old.get("reported_moments"))

    logged, log = ["loss", success, "length", "entropy"], old["log"]
    taken = log[: step % len(log)].double()
    for name, total in zip(logged, taken.sum(0), strict=True):
        trainer[f"total.{name}"] = total.repeat(run.settings.batch_size)
    journal = _journal(old, [*metrics, *(f"train_{name}" for name in logged)], step, taken[:, 0])
    journal.logged, journal.ended = logged, journal.ended or step == run.steps
    return Checkpoint(step, journal, game, reported, trainer)


def _signaling_buffers(old: Snapshot, step: int) -> Snapshot:
    buffers = {"tallies": old["tallies"], **_moments(old["moments"])}
    for agent, ring in zip(_AGENTS, old["rewards"], strict=True):
        buffers[f"objective.{agent}_baseline.recent"] = ring.roll(-step)
        buffers[f"objective.{agent}_baseline.batches"] = _count(step)
    return buffers


def _moments(both: torch.Tensor | None) -> Snapshot:
    names = [f"{agent}.encoder.moments" for agent in _AGENTS]
    return {} if both is None else dict(zip(names, both, strict=True))


def _count(number: int) -> torch.Tensor:
    return torch.tensor([float(number)])


def _journal(old: Snapshot, columns: list[str], step: int, this_epoch: torch.Tensor) -> Journal:
    rows = [row for row in old["epochs"].tolist() if math.isfinite(row[0])]
    losses = old["first_losses"][: step - len(this_epoch)].tolist() + this_epoch.tolist()
    return Journal(
        first_losses=[*map(plain, losses[:FIRST_LOSSES])],
        epochs={name: [plain(row[i]) for row in rows] for i, name in enumerate(columns)},
        reported_epoch=int(old["reported_epoch"]) + 1 or None,
        failed=bool(old["failed"]),
        ended=bool(old["ended"]),
        training_seconds=float(old["seconds"][0]),
        evaluation_seconds=float(old["seconds"][1]),
    )

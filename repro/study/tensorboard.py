"""Each epoch's metrics as TensorBoard logs."""

from collections.abc import Mapping

from torch.utils.tensorboard import SummaryWriter

from repro.records.store import Store
from repro.study.grid import Study
from repro.train.run import Run


class EpochLogs:
    """Call it after each epoch, and close it at the end."""

    def __init__(self, study: Study, store: Store) -> None:
        self._study, self._store = study, store
        self._writers: dict[str, SummaryWriter] = {}

    def __call__(self, run: Run, epoch: int, metrics: Mapping[str, float]) -> None:
        if run.id not in self._writers:
            for finished in filter(self._store.is_finished, list(self._writers)):
                if writer := self._writers.pop(finished, None):
                    writer.close()
            label = self._study.design(run).label.replace("/", "_")[:200]
            folder = self._store.folder / "tensorboard" / f"{label} ({run.id})"
            # Purging hides the epochs that a killed command logged after its last checkpoint.
            self._writers[run.id] = SummaryWriter(str(folder), purge_step=epoch, flush_secs=10)
        for name, value in metrics.items():
            self._writers[run.id].add_scalar(name, value, epoch)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

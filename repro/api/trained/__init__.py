"""A finished run's agents, as ordinary modules."""

from pathlib import Path

from repro.api.trained import objects, pictures, rebuilt, thesis
from repro.api.trained.modules import Agents
from repro.errors import InputError, naming
from repro.files import as_path
from repro.games.registry import GAMES
from repro.records.record import read_record
from repro.records.store import Store
from repro.train.journal import load_tensors
from repro.train.run import Run
from repro.train.source import game_named

__all__ = ["Agents", "load_agents"]

# These are rebuilt without their game, which would load its data.
_LOADERS = {
    "signaling": pictures.agents_of,
    "objects": objects.agents_of,
    "compositionality": objects.agents_of,
    "colour": thesis.colour_agents,
    "word-order": thesis.word_order_agents,
}


def load_agents(folder: str | Path, run_id: str, game: str | Path | None = None) -> Agents:
    """`folder` is a study's, and `run_id` is from the `id` column of its runs.

    `game` is your own game's file, if it has moved or was trained elsewhere.
    """
    store = Store(as_path(folder))
    if not store.is_finished(run_id):
        raise InputError(f"there is no run {run_id} in {folder}")
    record, path = read_record(store.record_path(run_id)), store.weights_path(run_id)
    if not path.exists():
        raise InputError(f"{path} is missing: a record holds no weights, so train the run again")
    with naming(f"run {run_id}"):
        built_in = GAMES.get(record.game)
        kind = (
            built_in.load()
            if built_in
            else game_named(record.game, as_path(game) if game else None)
        )
    run = Run(kind, kind.settings.model_validate(record.settings), record.seed)
    return _LOADERS.get(record.game, rebuilt.agents_of)(run, load_tensors(path)).eval()

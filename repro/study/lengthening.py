"""Starts a run from the checkpoint of one that differs only in having fewer epochs."""

import logging
import shutil

from repro.errors import InputError
from repro.records.checkpoint import FORMAT, format_of
from repro.records.lengths import length_of
from repro.records.roster import read_roster, varies_epochs
from repro.records.store import Store
from repro.study.grid import Study
from repro.train.journal import Checkpoint
from repro.train.run import Run
from repro.train.source import blaming_the_game, reads_epochs

log = logging.getLogger(__name__)


def other_lengths(study: Study, store: Store) -> list[int]:
    """The epochs of the folder's runs, longest first. Refuses a run that would be superseded."""
    roster = read_roster(store)
    designs = [*store.records(), *([roster.example] if roster else [])]
    lengths = sorted(set(map(length_of, designs)), reverse=True)
    is_axis = "epochs" in study.axes or varies_epochs([store], designs)
    for run in () if is_axis else _unfinished(study, store):
        for epochs in lengths:
            if epochs > run.settings.epochs and store.is_finished(_with(run, epochs).id):
                raise InputError(
                    f"{store.folder} has these runs with epochs = {epochs}, which would supersede "
                    f"shorter ones. Give --set epochs={epochs}, or another --out."
                )
    return lengths


def carry_on(study: Study, store: Store, lengths: list[int]) -> None:
    outcomes = dict.fromkeys([_CARRIED, _NO_CHECKPOINT, _OTHER_COURSE], 0)
    for run in _unfinished(study, store):
        if shorter := [_with(run, epochs) for epochs in lengths if epochs < run.settings.epochs]:
            with store.claim(run.id) as is_ours, blaming_the_game():
                if is_ours and (outcome := _start_from(shorter, run, store)):
                    outcomes[outcome] += 1
    for outcome, count in outcomes.items():
        if count:
            level = logging.INFO if outcome == _CARRIED else logging.WARNING
            log.log(level, "%s: %d of its runs %s.", study.name, count, outcome)


_CARRIED = "carry on from where shorter ones stopped"
_NO_CHECKPOINT = "start again, as the shorter ones left no checkpoint"
_OTHER_COURSE = "start again, as the number of epochs changes how they begin"


def _start_from(shorter: list[Run], run: Run, store: Store) -> str | None:
    if store.checkpoint_path(run.id).exists() or store.is_finished(run.id):
        return None
    saved = [own for own in shorter if _has_checkpoint(own, store)]
    if not saved:
        return _NO_CHECKPOINT if any(store.is_finished(own.id) for own in shorter) else None
    if not _begin_alike(saved[0], run):
        return _OTHER_COURSE
    checkpoint = Checkpoint.load(store.checkpoint_path(saved[0].id))
    journal = checkpoint.journal
    journal.ended = (
        journal.failed or journal.stopped or (journal.ended and checkpoint.step < saved[0].steps)
    )
    if (messages := store.messages_path(saved[0].id, 1).parent).exists():
        shutil.copytree(messages, store.messages_path(run.id, 1).parent, dirs_exist_ok=True)
    checkpoint.save(store.checkpoint_path(run.id))
    return _CARRIED


def _has_checkpoint(run: Run, store: Store) -> bool:
    path = store.checkpoint_path(run.id)
    return path.exists() and format_of(path) == FORMAT


def _begin_alike(shorter: Run, longer: Run) -> bool:
    """Or one id could have two results."""
    game = longer.game
    return (
        not reads_epochs(game)
        and longer.epochs == longer.settings.epochs
        and shorter.needs == longer.needs
        and game.key(shorter.settings, shorter.seed) == game.key(longer.settings, longer.seed)
    )


def _unfinished(study: Study, store: Store) -> list[Run]:
    return [run for run in study.runs if not store.is_finished(run.id)]


def _with(run: Run, epochs: int) -> Run:
    return Run(run.game, run.settings.model_copy(update={"epochs": epochs}), run.seed)

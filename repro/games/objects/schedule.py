"""What each epoch of a run is for."""

from typing import NamedTuple

from repro.games.objects.settings import ObjectsSettings


class Moment(NamedTuple):
    is_birth: bool  # of a generation after the first
    imitates: bool
    played: int  # epochs, by this generation
    to_reset: int | None  # a receiver


def all_epochs(s: ObjectsSettings) -> int:
    if s.teacher_epochs:
        return s.epochs
    return s.generations * (s.imitation_epochs + s.epochs) - s.imitation_epochs


def moment_of(s: ObjectsSettings, epoch: int) -> Moment:
    """The first generation has nobody to imitate. Receivers are reset in turn."""
    if s.teacher_epochs:
        return Moment(False, False, epoch, None)
    life = s.imitation_epochs + s.epochs
    generation = min((epoch + s.imitation_epochs) // life, s.generations - 1)
    age = epoch + s.imitation_epochs - generation * life
    played = max(0, age - s.imitation_epochs)
    is_reset = s.reset_every and played and played % s.reset_every == 0
    to_reset = (played // s.reset_every - 1) % s.receivers if is_reset else None
    return Moment(generation > 0 and age == 0, age < s.imitation_epochs, played, to_reset)

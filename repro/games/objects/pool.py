"""Each run's objects to draw episodes from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from repro.agents import Draw, Part
from repro.data.objects.objects import Objects
from repro.errors import InputError
from repro.games.objects.settings import ObjectsSettings
from repro.games.objects.split import Mask


class Pool(Part):
    """A *place* counts through a run's pool, in which a class's objects lie together."""

    def __init__(self, s: ObjectsSettings, objects: Objects, members: Sequence[Mask]) -> None:
        super().__init__()
        classes = objects.classes if s.target == "class" else None
        self.distractors = s.distractors * (s.task == "discriminate")
        by_class = np.arange(len(members[0])) if classes is None else classes.argsort(kind="stable")
        rows = np.array([by_class[(~own[by_class]).argsort(kind="stable")] for own in members])
        self.rows, self.sizes = torch.from_numpy(rows), torch.tensor([[m.sum()] for m in members])

        self.boundaries = self.classes = None
        if objects.frequencies is not None:
            sums = (
                objects.frequencies[rows] * np.take_along_axis(np.array(members), rows, 1)
            ).cumsum(1)
            self.boundaries = torch.from_numpy(sums / sums[:, -1:])
        kin = torch.ones_like(self.sizes)
        if classes is not None:
            count = len(objects.schema.classes)
            kin = torch.from_numpy(
                np.array([np.bincount(classes[m], None, count) for m in members])
            )
            self.classes, self.kin, self.firsts = (
                torch.from_numpy(classes),
                kin,
                kin.cumsum(1) - kin,
            )
        if self.distractors > (others := int((self.sizes - kin).min())):
            which = "objects" if classes is None else "objects of other classes"
            raise InputError(
                f"distractors = {s.distractors}, and a target has only {others} other {which} to "
                "train with"
            )

    def places(self, draw: Draw, count: int) -> Tensor:
        """[runs, count] by frequency."""
        if self.boundaries is None:
            return draw.integers(self.sizes, count)
        return torch.searchsorted(self.boundaries, draw.uniform(count).double(), right=True)

    def places_of(self, rows: Tensor) -> Tensor:
        return self.rows.argsort(dim=1).gather(1, rows)

    def episodes(self, places: Tensor, draw: Draw) -> tuple[Tensor, Tensor]:
        """The rows that the sender sees; and [runs, batch, K] the target, then the distractors."""
        rows = self.rows.gather(1, places)
        if not self.distractors:
            return rows, rows.unsqueeze(2)
        first, kin, target = places, torch.ones_like(places), places
        if self.classes is not None:
            own = self.classes[rows]
            first, kin = self.firsts.gather(1, own), self.kin.gather(1, own)
            onward = 1 + draw("target").integers(kin - 1, places.shape[1])
            target = first + (places - first + onward) % kin
        others = draw("distractors").distinct(self.sizes - kin, self.distractors)
        others = others + (others >= first.unsqueeze(2)) * kin.unsqueeze(2)
        shown = torch.cat([target.unsqueeze(2), others], dim=2)
        return rows, self.rows.gather(1, shown.flatten(1)).view_as(shown)

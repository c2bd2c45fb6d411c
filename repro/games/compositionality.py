"""The objects game as Chaabouni et al. (2020) played it. Its profiles have their settings."""

from torch import Tensor

from repro.agents import Draw, Message
from repro.games.objects.game import ObjectsGame
from repro.train import Evaluation


class Compositionality(ObjectsGame):
    built_in = "compositionality"

    def evaluate(self, draw: Draw) -> Evaluation:
        """The language is that of the inputs that train."""
        found, is_held_out = super().evaluate(draw), self.examiner.is_held_out
        assert found.meanings is not None
        assert found.messages is not None
        if self.s.split != "objects":  # each run would have another number of them
            return found

        def trained(values: Tensor) -> Tensor:
            return values[~is_held_out].view(self.runs, -1, *values.shape[2:])

        messages = Message(*map(trained, found.messages[:4]))
        features = None if found.features is None else trained(found.features)
        return found._replace(
            meanings=trained(found.meanings), messages=messages, features=features
        )

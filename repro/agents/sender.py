"""The sender, and its input layers."""

from dataclasses import dataclass

from torch import Tensor, nn

from repro.agents.draws import Draw
from repro.agents.parts import Layer, Part
from repro.agents.shapes import require_shape
from repro.agents.sizes import Shape, cell_named, require_same_hidden, require_sizes, values_of
from repro.errors import InputError
from repro.ops.cells import recurrent_weights
from repro.ops.layout import Weight, affine_weights
from repro.ops.send import Message, Relaxing, Sending, send, send_mixtures


@dataclass(frozen=True)
class Lookup:
    """An affine map of one-hot attributes.

    For a list of each one's number of values, the inputs are [runs, batch, attributes]. For one
    number they are [runs, batch]. `spread` is the standard deviation that the weights start with.
    With None they start as `nn.Linear`'s, which are so small that a sender can settle on a few
    messages before it tells its inputs apart.
    """

    shape: Shape
    hidden: int
    spread: float | None = 1.0


@dataclass(frozen=True)
class Affine:
    """A map of [runs, batch, inputs], which an `encoder` may first make."""

    inputs: int
    hidden: int
    encoder: nn.Module | None = None
    sets_c: bool = False  # a second map starts an LSTM's cell state, which is otherwise zero


class Speaking(Part):
    """What every kind of sender has."""

    alphabet: int
    how: Sending

    def _uniforms(self, inputs: Tensor, draw: Draw | None, given: Tensor | None) -> Tensor | None:
        steps = inputs.shape[1], self.how.max_len
        if given is not None:
            require_shape("the given symbols", given, self.runs, *steps)
        return draw.uniform(*steps) if draw else None

    def _relaxing(
        self, inputs: Tensor, draw: Draw, temperature: float | Tensor, hard: bool
    ) -> Relaxing:
        uniforms = draw.uniform(inputs.shape[1], self.how.max_len, self.alphabet)
        if not isinstance(temperature, Tensor):
            temperature = uniforms.new_full((self.runs, 1), temperature)
        require_shape("the temperature", temperature, self.runs, 1)
        return Relaxing(uniforms, temperature, hard)


class Sender(Layer, Speaking):
    """A recurrent cell that samples a message, from a state that `start` makes of the input.

    Any module can be the `start`; with None, the input is the state. `alphabet` counts the end
    mark, 0. With `force_end` the last step is an end mark that costs nothing, and with
    `fixed_length` no step is. `start_scale` multiplies the initial embedding of the start symbol.
    """

    def __init__(
        self,
        start: Lookup | Affine | nn.Module | None,
        alphabet: int,
        max_len: int,
        hidden: int,
        cell: str = "lstm",
        *,
        embedding: int | None = None,
        force_end: bool = False,
        fixed_length: bool = False,
        start_scale: float = 1.0,
    ) -> None:
        require_sizes(alphabet=alphabet, max_len=max_len, hidden=hidden)
        weights, values, each_input, spread = {}, None, [hidden], None
        if isinstance(start, Lookup | Affine):
            require_same_hidden(start, start.hidden, hidden)
        if isinstance(start, Lookup):
            values = values_of(start.shape)
            weights = affine_weights("to_h", sum(values), hidden)
            if start.spread is not None:
                weights["to_h.weight"] = Weight((sum(values), hidden), "normal")
                spread = start.spread
            each_input = [] if isinstance(start.shape, int) else [len(values)]
        elif isinstance(start, Affine):
            if start.sets_c and cell != "lstm":
                raise InputError(f"sets_c needs an LSTM, and the cell is {cell!r}")
            for name in ["to_h", "to_c"][: 1 + start.sets_c]:
                weights |= affine_weights(name, start.inputs, hidden)
            each_input = [start.inputs]
        weights |= recurrent_weights(alphabet + 1, embedding or hidden, hidden, cell_named(cell))
        super().__init__(weights | affine_weights("out", hidden, alphabet), cell_named(cell))
        self.encoder = start if isinstance(start, nn.Module) else getattr(start, "encoder", None)
        self.alphabet, self.how = alphabet, Sending(max_len, force_end, values, fixed_length)
        self._each_input, self._start_scale, self._spread = each_input, start_scale, spread

    def initial(self, uniforms: Tensor) -> Tensor:
        flat = super().initial(uniforms)
        weights = self.layout.unpack(flat)
        weights["embedding"][:, -1] *= self._start_scale
        if self._spread is not None:
            weights["to_h.weight"].mul_(self._spread)
        return flat

    def forward(
        self,
        inputs: Tensor,
        draw: Draw | None = None,
        *,
        given: Tensor | None = None,
        keep_policy: bool = False,
    ) -> Message:
        """Samples with a draw, scores the symbols that are `given`, and otherwise is greedy."""
        inputs = self._encoded(inputs)
        uniforms = self._uniforms(inputs, draw, given)
        return send(self.flat, inputs, self.spec, self.how, uniforms, given, keep_policy)

    def gumbel(
        self, inputs: Tensor, draw: Draw, temperature: float | Tensor = 1.0, hard: bool = False
    ) -> Tensor:
        """Relaxed samples [runs, batch, max_len, alphabet]; if `hard`, straight-through ones."""
        if self.how.force_end:
            raise InputError("a Sender with force_end gives no relaxed samples")
        inputs = self._encoded(inputs)
        relaxing = self._relaxing(inputs, draw, temperature, hard)
        return send_mixtures(self.flat, inputs, self.spec, self.how, relaxing)

    def _encoded(self, inputs: Tensor) -> Tensor:
        what = "a Sender's input"
        if self.encoder is not None:
            what, inputs = "what a Sender's input layer gives", self.encoder(inputs)
        require_shape(what, inputs, self.runs, "batch", *self._each_input)
        if inputs.is_floating_point() == bool(self.how.values):
            wanted = "whole numbers for a Lookup" if self.how.values else "floats"
            raise InputError(f"{what} must be {wanted}, not {inputs.dtype}")
        inputs = inputs.long() if self.how.values else inputs.float()
        return inputs if self._each_input else inputs.unsqueeze(2)

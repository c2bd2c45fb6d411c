"""Compares the native ops with their references, on a small problem of odd sizes."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from repro.ops import receive
from repro.ops.attend import attend, consult
from repro.ops.cells import recurrent_weights
from repro.ops.choose import choose
from repro.ops.encode import encode, encoder_weights
from repro.ops.episodes import Categories, sample_episodes
from repro.ops.layout import Cell, Layout, Spec, Weight, affine_weights
from repro.ops.native import Backend, check_faults
from repro.ops.rows import distinct, match
from repro.ops.send import Relaxing, Sending, send, send_mixtures
from repro.ops.uniform import uniform
from repro.ops.update import Descent, update
from repro.settings import Precision

# Of a result's norm. Rounding gives about 1e-6, or in bfloat16 a few thousandths.
_TOLERANCES: dict[Precision, float] = {"float32": 1e-3, "bfloat16": 3e-2}
_CASES: list[tuple[Precision, Cell]] = [
    ("float32", "lstm"),
    ("float32", "rnn"),
    ("bfloat16", "gru"),
]
R, B, T, H, V = 2, 19, 4, 21, 6

Results = Iterator[tuple[str, Tensor]]


def disagreements(device: torch.device) -> list[str]:
    """The names of the results in which the native ops differ from the reference."""
    found = set()
    with torch.enable_grad():
        for precision, cell in _CASES:
            native = dict(_Problem(device, "native", precision, cell).results())
            reference = _Problem(torch.device("cpu"), "reference", precision, cell)
            for name, expected in reference.results():
                error = (native[name].detach().cpu() - expected).double().norm()
                allowed = _TOLERANCES[precision] * expected.is_floating_point()
                if not error <= allowed * expected.double().norm():
                    found.add(name)
    check_faults(device)
    return sorted(found)


class _Problem:
    def __init__(
        self, device: torch.device, backend: Backend, precision: Precision, cell: Cell
    ) -> None:
        self._device, self._backend, self._precision, self._cell = device, backend, precision, cell
        self._generator = torch.Generator().manual_seed(0)
        self._step = torch.tensor(7, device=device)

    def results(self) -> Results:
        yield from self._draws()
        yield from self._agents()
        yield from self._rows()
        pixels, moments = self._integers(256, 9, 192).byte()[0], self._normal(2, 16).detach()
        flat, spec = self._layer(encoder_weights(8, 16, 16, H))
        codes = encode(flat, moments, pixels, self._integers(9, B), spec, training=True, tanh=True)
        yield from self._with_gradients("encode", [codes], [flat])
        for mean in None, self._normal(H).detach():
            weights, square, gradient = (self._normal(H).detach() for _ in range(3))
            rate = torch.full((R, 1), 0.3, device=self._device)
            update(
                Descent(weights, mean, square**2, rate, rate), gradient, self._step, self._backend
            )
            yield "update by " + ("RMSProp" if mean is None else "Adam"), weights

    def _draws(self) -> Results:
        keys = self._integers(1000, 2)
        uniforms = uniform(keys, self._step, 1, B * 2, self._backend).view(R, B, 2)
        yield "uniform", uniforms
        weights = self._normal(V).detach().abs(), self._normal(V, V).detach().abs()
        kinds = Categories(*weights, self._integers(99, V, 3).int(), self._integers(3, V).int() + 1)
        yield "sample_episodes", sample_episodes(keys, self._step, 0, kinds, B, 2, self._backend)[1]
        logits = self._normal(B, V)
        symbols, *floats = choose(logits, uniforms, self._backend)
        yield "choose's symbols", symbols
        yield from self._with_gradients("choose", floats, [logits])

    def _agents(self) -> Results:
        values, objects = (3, 4), self._integers(3, B, 2)
        flat, spec = self._layer(
            affine_weights("to_h", sum(values), H)
            | recurrent_weights(V + 1, 5, H, self._cell)
            | affine_weights("out", H, V)
        )
        message = send(
            flat, objects, spec, Sending(T, values=values), given=self._integers(V, B, T)
        )
        yield from self._with_gradients("send", message[2:4], [flat])
        uniforms, temperature = (self._normal(*x).detach().sigmoid() for x in [(B, T, V), (1,)])
        relaxing = Relaxing(uniforms, temperature, hard=False)
        mixtures = send_mixtures(flat, objects, spec, Sending(T, values=values), relaxing)
        yield from self._with_gradients("send's mixtures", [mixtures], [flat])
        flat, spec = self._layer(
            recurrent_weights(V, 5, H, self._cell) | affine_weights("out", H, sum(values))
        )
        heard, candidates = (flat, message.symbols, message.lengths, spec), self._normal(B, 2, H)
        guess = receive.classify(*heard, objects, values, every_position=True)
        outputs = [*guess[:2], receive.compare(*heard, candidates)]
        mixtures, first = self._normal(B, T, V), self._normal(B, H * (1 + (self._cell == "lstm")))
        outputs += receive.carry(*heard, first)
        outputs += [receive.states(flat, mixtures, torch.full_like(message.lengths, T), spec)]
        yield from self._with_gradients("receive", outputs, [flat, candidates, mixtures, first])

    def _rows(self) -> Results:
        x, lengths, backend = self._normal(B, T, 3 * H), 1 + self._integers(T, B), self._backend
        uniforms = self._integers(1 << 24, B, 3) / 2.0**24
        rows = distinct(uniforms, 3 * lengths, backend)
        yield "distinct", rows
        outputs = [attend([x], 3, backend), consult(x, x, lengths, backend)]
        outputs += [match(x, self._normal(3 * T, 3 * H).detach()[0], rows, backend)]
        yield from self._with_gradients("attention and match", outputs, [x])

    def _layer(self, weights: dict[str, Weight]) -> tuple[Tensor, Spec]:
        spec = Spec(Layout(weights), self._backend, self._precision, self._cell)
        return self._normal(spec.layout.size), spec

    def _normal(self, *shape: int) -> Tensor:
        values = torch.randn(R, *shape, generator=self._generator) * 0.3
        return values.to(self._device).requires_grad_()

    def _integers(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, (R, *shape), generator=self._generator).to(self._device)

    def _with_gradients(self, op: str, outputs: Sequence[Tensor], inputs: list[Tensor]) -> Results:
        yield op, torch.cat([output.flatten() for output in outputs])
        loss = torch.stack([(x * self._normal(*x.shape[1:])).sum() for x in outputs]).sum()
        gradients = torch.autograd.grad(loss, inputs)
        yield f"{op}'s gradient", torch.cat([gradient.flatten() for gradient in gradients])

"""One step of Adam or RMSProp, with PyTorch's defaults."""

from typing import NamedTuple

import torch
from torch import Tensor

from repro.ops.native import Backend, extension


class Descent(NamedTuple):
    """Some weights [R, N], and their optimiser's state. Without a mean it is RMSProp."""

    weights: Tensor
    mean: Tensor | None
    square: Tensor
    rate: Tensor  # [R, 1]
    clip: Tensor  # [R, 1] on each element of the gradient
    # In a population the weights are [R, members * N], and one member takes the step.
    member: Tensor | None = None  # [R, 1]
    ages: Tensor | None = None  # [R, members] steps taken; at 0, any moments are forgotten
    peak: Tensor | None = None  # for AMSGrad, the largest square so far

    @property
    def moments(self) -> dict[str, Tensor]:
        found = {"mean": self.mean, "square": self.square, "peak": self.peak}
        return {name: moment for name, moment in found.items() if moment is not None}


def update(descent: Descent, gradient: Tensor, step: Tensor, backend: Backend) -> None:
    """`step` counts from 0. A population's members go by their ages instead."""
    member, ages = descent.member, descent.ages
    if backend == "native":
        extension().update(
            **descent._asdict(), gradient=gradient, step=step if ages is None else ages
        )
    elif member is None or ages is None:
        _update_reference(descent, gradient, step)
    else:
        age, size = ages.gather(1, member), gradient.shape[1]
        places = member * size + torch.arange(size, device=member.device)
        whole = {"weights": descent.weights} | descent.moments
        own = {
            name: x.gather(1, places) * (name == "weights" or age > 0) for name, x in whole.items()
        }
        _update_reference(descent._replace(**own), gradient, age)
        for name, x in whole.items():
            x.scatter_(1, places, own[name])


def _update_reference(descent: Descent, gradient: Tensor, step: Tensor) -> None:
    weights, mean, square, rate, clip = descent[:5]
    gradient = gradient.clamp(-clip, clip)
    if mean is None:
        square.mul_(0.99).addcmul_(gradient, gradient, value=0.01)
        weights.addcdiv_(gradient * rate, square.sqrt().add_(1e-8), value=-1)
        return
    mean.lerp_(gradient, 0.1)
    square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    if descent.peak is not None:
        square = descent.peak.copy_(descent.peak.maximum(square))
    first, second = ((1 - torch.pow(decay, step.double() + 1)).float() for decay in (0.9, 0.999))
    weights.addcdiv_(mean * (rate / first), (square / second).sqrt_().add_(1e-8), value=-1)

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


def update(descent: Descent, gradient: Tensor, step: Tensor, backend: Backend) -> None:
    """`step` counts from 0."""
    weights, mean, square, rate, clip = descent
    if backend == "native":
        extension().update(
            weights=weights,
            mean=mean,
            square=square,
            rate=rate,
            clip=clip,
            gradient=gradient,
            step=step,
        )
        return
    gradient = gradient.clamp(-clip, clip)
    if mean is None:
        square.mul_(0.99).addcmul_(gradient, gradient, value=0.01)
        weights.addcdiv_(gradient * rate, square.sqrt().add_(1e-8), value=-1)
        return
    mean.lerp_(gradient, 0.1)
    square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    first, second = ((1 - torch.pow(decay, step.double() + 1)).float() for decay in (0.9, 0.999))
    weights.addcdiv_(mean * (rate / first), (square / second).sqrt_().add_(1e-8), value=-1)

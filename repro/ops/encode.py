"""The patch encoder: a 4 x 4 and a 2 x 2 convolution with those strides, then a linear map."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from repro.ops.layout import Spec, Weight, affine_weights, norm_weights
from repro.ops.native import extension, needs_gradient
from repro.ops.precision import product

LEAK, NORM_EPSILON, NORM_MOMENTUM = 0.2, 1e-5, 0.1
PATCH_BYTES = 4 * 4 * 3


def encoder_weights(side: int, patch: int, block: int, hidden: int) -> dict[str, Weight]:
    """`patch` and `block` are the two convolutions' channels."""
    width = (side // 8) ** 2 * block
    return {
        **affine_weights("patch", PATCH_BYTES, patch),
        "block": Weight((4 * patch, block), 4 * patch),
        **norm_weights("norm", block),
        "out": Weight((width, hidden), width),
    }


def in_patch_order(pictures: Tensor) -> Tensor:
    """[N, side, side, 3] by block, then patch, then pixel: each convolution is then one product."""
    blocks = pictures.shape[1] // 8
    nested = pictures.reshape(-1, blocks, 2, 4, blocks, 2, 4, 3)
    return nested.permute(0, 1, 4, 2, 5, 3, 6, 7).flatten(1)


def encode(
    flat: Tensor,
    moments: Tensor,
    pixels: Tensor,
    pictures: Tensor,
    spec: Spec,
    training: bool,
    tanh: bool = False,
) -> Tensor:
    """[R, B, H] for indices [R, B] into `pixels`, which are bytes in patch order.

    `moments` [R, 2, channels] are batch norm's running means and variances. Training moves them.
    """
    if spec.backend == "reference" or (needs_gradient(flat) and not training):
        sums = encode_reference(flat, moments, pixels[pictures], spec, training)
        return sums.tanh() if tanh else sums
    codes: Tensor = _Native.apply(flat, moments, pixels, pictures, spec, training, tanh)
    return codes


def encode_reference(
    flat: Tensor, moments: Tensor, pixels: Tensor, spec: Spec, training: bool
) -> Tensor:
    weights, (R, B, _) = spec.layout.unpack(flat), pixels.shape
    x = product(pixels.view(R, -1, PATCH_BYTES).float(), weights["patch.weight"], spec.precision)
    x = leaky_relu(x / 255 + weights["patch.bias"][:, None], LEAK)
    x = product(x.view(R, -1, weights["block"].shape[1]), weights["block"], spec.precision)
    if training:
        variance, mean = torch.var_mean(x, dim=1, correction=0)
        unbiased = variance * (x.shape[1] / max(x.shape[1] - 1, 1))
        moments.lerp_(torch.stack([mean, unbiased], dim=1).detach(), NORM_MOMENTUM)
    else:
        mean, variance = moments.unbind(1)
    gain = weights["norm.scale"] * (variance + NORM_EPSILON).rsqrt()
    x = torch.addcmul(weights["norm.shift"][:, None], x - mean[:, None], gain[:, None])
    return product(leaky_relu(x, LEAK).view(R, B, -1), weights["out"], spec.precision)


class _Native(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        flat: Tensor,
        moments: Tensor,
        pixels: Tensor,
        pictures: Tensor,
        spec: Spec,
        training: bool,
        tanh: bool,
    ) -> Tensor:
        codes = flat.new_empty((*pictures.shape, spec.layout.places["out"][2]))
        ctx.fixed = {"pixels": pixels, "pictures": pictures, "squashed": tanh, **spec.for_kernel()}
        tape = extension().encode(
            weights=flat, moments=moments, training=training, codes=codes, **ctx.fixed
        )
        ctx.save_for_backward(flat, tape, codes if tanh else None)
        return codes

    @staticmethod
    def backward(ctx: Any, d_codes: Tensor) -> tuple[Tensor | None, ...]:
        flat, tape, codes = ctx.saved_tensors
        d_flat = flat.new_empty(flat.shape)
        extension().encode(
            weights=flat, tape=tape, codes=codes, d_codes=d_codes, d_weights=d_flat, **ctx.fixed
        )
        return d_flat, None, None, None, None, None, None

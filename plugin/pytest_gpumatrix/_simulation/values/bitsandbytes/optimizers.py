"""One step of Adam, with its state in fp32 or in 8-bit blocks. Other optimizers' results are made up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .blockwise import quantized, restored, scales_at
from .work import TYPES, Array, Work, floats


class _Adam(NamedTuple):
    beta1: float
    beta2: float
    eps: float
    weight_decay: float
    step: int
    lr: float
    gradient_scale: float

    def after(self, weights: Tensor, gradient: Tensor, mean: Tensor, square: Tensor) -> tuple[Tensor, ...]:
        gradient = gradient.float() * self.gradient_scale
        mean = mean * self.beta1 + (1 - self.beta1) * gradient
        square = square * self.beta2 + (1 - self.beta2) * gradient.square()
        spread = (square / (1 - self.beta2**self.step)).sqrt() + self.eps
        weights = weights.float() - self.lr * mean / (1 - self.beta1**self.step) / spread
        return weights * (1 - self.lr * max(self.weight_decay, 0)), mean, square


def _in_fp32(dtype: str, gradient: int, weights: int, mean: int, square: int, *arguments: Any) -> Work:
    """0.44 added two numbers after the betas, which Adam does not use."""
    (_, largest_update, _, beta1, beta2), (*settings, skips_zeros, count) = arguments[:5], arguments[-7:]
    if largest_update or skips_zeros or len(arguments) not in (12, 14):
        raise NotImplementedError
    state = [Array(weights, TYPES[dtype], count), floats(mean, count), floats(square, count)]
    return Work(
        [state[0], Array(gradient, TYPES[dtype], count), *state[1:]],
        state,
        _Adam(beta1, beta2, *settings).after,
    )


def _in_blocks(dtype: str, weights: int, gradient: int, mean: int, square: int, *arguments: Any) -> Work:
    """0.44 added two numbers after the betas, and made the blocks smaller."""
    if len(arguments) not in (13, 15):
        raise NotImplementedError
    block = 256 if len(arguments) == 15 else 2048
    eps, step, lr, *tables, weight_decay, gradient_scale, _, count = arguments[-11:]
    adam = _Adam(arguments[0], arguments[1], eps, weight_decay, step, lr, gradient_scale)

    def formula(
        given: Tensor, old: Tensor, mean_levels: Tensor, square_levels: Tensor, *state: Tensor
    ) -> Any:
        moments = (
            restored(state[0], mean_levels, state[1], block),
            restored(state[2], square_levels, state[3], block),
        )
        new, *after = adam.after(old, given, *moments)
        usable = given.isfinite()  # the kernel leaves the other weights as they are, and clears their state
        means, squares = (each.masked_fill(~usable, 0) for each in after)
        packed = (*quantized(means, mean_levels, block), *quantized(squares, square_levels, block))
        return (torch.where(usable, new, old.float()), *packed)

    written = [
        Array(weights, TYPES[dtype], count),
        *(Array(mean, torch.uint8, count), scales_at(tables[2], count, block)),
        *(Array(square, torch.uint8, count), scales_at(tables[3], count, block)),
    ]
    reads = [Array(gradient, TYPES[dtype], count), written[0], floats(tables[0], 256), floats(tables[1], 256)]
    return Work([*reads, *written[1:]], written, formula)


def _clear(dtype: str, address: int, _other: int, value: float, count: int) -> Work:
    """How a paged state starts."""
    if value:
        raise NotImplementedError
    return Work([], [Array(address, TYPES[dtype], count)], lambda: [0])


FORMULAS: dict[str, Callable[..., Work]] = {
    "cadam32bit_g(?:rad_)?(fp32|fp16|bf16|32|16)": _in_fp32,
    "cadam_8bit_blockwise_(?:grad_)?(fp32|fp16|bf16)": _in_blocks,
    "cfill_(fp32|uint8)": _clear,
}

"""What one call of the native library reads, writes and computes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
TYPES.update({"32": torch.float32, "16": torch.float16, "uint8": torch.uint8})


class Array:
    """A contiguous array. At the address 0 there is none, and its values are None."""

    def __init__(self, address: int, dtype: torch.dtype, *shape: int) -> None:
        self.address, self.dtype, self.shape = address, dtype, shape
        self.size = self.numel() * (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).bits // 8

    def numel(self) -> int:
        return math.prod(self.shape) if self.address else 0


class Work(NamedTuple):
    reads: Sequence[Array]
    writes: Sequence[Array]
    #: From the values of `reads` to those of `writes`, or to 0 for zeros. It changes nothing.
    formula: Callable[..., Sequence[Any]]
    multiply_adds: int = 0


def floats(address: int, *shape: int) -> Array:
    return Array(address, torch.float32, *shape)


def rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step

"""Which results are small enough for the CPU to compute."""

from __future__ import annotations

from collections.abc import Sequence

import torch

#: Masks, tokens and indices. They steer a program, so they are worth more work than activations are.
STEERING_TYPES = (torch.bool, torch.int32, torch.int64)

# The most elements in any one tensor of an operator:
MOST_ELEMENTS = 1 << 23  # of a steering type, or while the card holds no more than a small model
_BESIDE_A_LARGE_MODEL = 1 << 18
_FROM_MADE_UP_INPUTS = 1 << 14  # such results need only be plausible: a loss, a scale, a probability

_SMALL_MODEL_BYTES = 256 << 20
MOST_MULTIPLY_ADDS = 1 << 31  # in a product, a convolution or attention


def are_small(inputs: Sequence[torch.Tensor], results: Sequence[torch.Tensor], made_up: bool) -> bool:
    largest = 0
    for tensor in (*inputs, *results):
        elements = tensor.numel()
        if elements > MOST_ELEMENTS:
            return False
        if elements > largest and tensor.dtype not in STEERING_TYPES:
            largest = elements
    if made_up:
        steers = any(tensor.dtype in STEERING_TYPES for tensor in results)
        return largest <= (_BESIDE_A_LARGE_MODEL if steers else _FROM_MADE_UP_INPUTS)
    return is_small(largest)


def is_small(elements: int) -> bool:
    """For a tensor of true values."""
    if elements <= _BESIDE_A_LARGE_MODEL or elements > MOST_ELEMENTS:
        return elements <= MOST_ELEMENTS
    held = torch.cuda.memory_stats_as_nested_dict()["allocated_bytes"]["all"]["current"]
    return bool(held <= _SMALL_MODEL_BYTES)


def may_be_size(tensor: torch.Tensor) -> bool:
    """Whether a program that reads it may then allocate by it, as by a count or by a mask of rows."""
    return tensor.dtype in STEERING_TYPES and (tensor.dtype != torch.bool or tensor.numel() > 1)

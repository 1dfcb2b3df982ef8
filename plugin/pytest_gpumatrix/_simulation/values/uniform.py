"""Results of large tensors that hold one value throughout, so that an all-true mask stays all true."""

from __future__ import annotations

from typing import Any

import torch

from . import cpu, limits, memory
from .schema import Operator

#: Where all inputs are uniform, their result is what a single element of each would give.
_BLIND_TO_SIZE = {
    "all",
    "any",
    "amax",
    "amin",
    "max",
    "min",
    "mean",
    "fill_",
    "zero_",
    "masked_fill_",
    "where",
}
#: Each element of their result is an element of their first argument.
_REARRANGING = {"cat", "flip", "gather", "index", "index_select", "roll"}


def result(
    operator: Operator,
    named: dict[str, Any],
    read: list[torch.Tensor],
    results: list[torch.Tensor],
    made_up: bool,
) -> Any:
    """The value of every element of the results, or None if it is not known."""
    if operator.name in ("zero_", "_foreach_zero_"):
        return 0
    if len(results) != 1 or operator.is_random:
        return None
    if made_up and results[0].dtype not in limits.STEERING_TYPES and operator.name != "sum":
        return None  # not worth the time, except that programs divide by sums
    first = named.get(operator.arguments[0])
    if operator.name in _REARRANGING:
        values = {memory.uniform_value(each) for each in (first if isinstance(first, list) else [first])}
        return values.pop() if len(values) == 1 else None
    if not (operator.is_pointwise or operator.name in _BLIND_TO_SIZE or operator.name == "sum"):
        return None
    if any(each.numel() != 1 and memory.uniform_value(each) is None for each in read):
        return None
    try:
        one = cpu.call(operator, {name: _one_element(value) for name, value in named.items()})
        if operator.name == "sum":
            one = one.to(torch.float64 if one.is_floating_point() else torch.int64)
            one = one * (read[0].numel() // results[0].numel())
        return one.to(results[0].dtype).item()
    except Exception:  # the CPU lacks this operator for these types
        return None


def _one_element(value: Any) -> Any:
    if not (isinstance(value, torch.Tensor) and value.is_cuda):
        return value
    return memory.read(value[(slice(1),) * value.dim()]).clone()

"""In a group of one process, gathering and scattering are copies, whose results DDP reads."""

from __future__ import annotations

from typing import Any

from torch.utils._pytree import tree_flatten

#: Operators of `c10d` that take their outputs and then their inputs.
OPERATORS = ("allgather_", "_allgather_base_", "reduce_scatter_", "_reduce_scatter_base_")


def run(replaced: Any, keys: Any, outputs: Any, inputs: Any, /, *args: Any, **kwargs: Any) -> Any:
    returned = replaced.call_boxed(keys, outputs, inputs, *args, **kwargs)
    targets, sources = tree_flatten(outputs)[0], tree_flatten(inputs)[0]
    if [each.numel() for each in targets] == [each.numel() for each in sources]:  # so in no larger group
        for target, source in zip(targets, sources):
            target.copy_(source.reshape(target.shape))
    return returned

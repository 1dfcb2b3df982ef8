"""What an operator reads and writes, as its schema and its name tell."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from .cuda_only import FORMULAS

#: In-place operators that ignore the old values of `self`.
_OVERWRITING = {
    *("bernoulli_", "cauchy_", "exponential_", "fill_", "geometric_", "log_normal_", "normal_", "random_"),
    *("uniform_", "zero_", "_foreach_zero_", "_foreach_copy_"),
}
_STATISTICS = {"running_mean", "running_var"}
#: The arguments that these write without saying so in their schemas. Those with `training` do so only then.
_UNDECLARED = {
    **dict.fromkeys(("native_batch_norm", "cudnn_batch_norm", "batch_norm_update_stats"), _STATISTICS),
    **dict.fromkeys(("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts"), _STATISTICS),
    **dict.fromkeys(("rrelu_with_noise", "rrelu_with_noise_"), frozenset({"noise"})),
}


class Operator:
    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        tags = {str(tag).rpartition(".")[2] for tag in overload.tags}
        self.overload = overload
        self.name: str = schema.name.partition("::")[2]
        self.is_random = "nondeterministic_seeded" in tags
        self.is_pointwise = "pointwise" in tags
        self.shapes_by_value = self.name == "nonzero" or "unique" in self.name
        #: Set once its CUDA code is seen to read a tensor on the host, as indexing by a mask does.
        self.reads_inside = False
        self.formula = FORMULAS.get(self.name)
        self.arguments: list[str] = [each.name for each in schema.arguments]
        self.positional: list[str] = [each.name for each in schema.arguments if not each.kwarg_only]
        self.tensor_positions = [at for at, each in enumerate(schema.arguments) if str(each.type) == "Tensor"]
        self.returns: list[str] = [each.name for each in schema.returns]
        self.new_returns = [at for at, each in enumerate(schema.returns) if not each.alias_info]
        written = [each for each in schema.arguments if each.alias_info and each.alias_info.is_write]
        self.outs = [each.name for each in written if each.kwarg_only]
        self._written = {each.name for each in written}
        self.ignored = {*self.outs, *(["self"] if self.name in _OVERWRITING else [])}
        if self.formula:
            taken = inspect.signature(self.formula).parameters
            self.ignored |= set(self.arguments) - set(taken)
        self._may_hold_tensors = [each.name for each in schema.arguments if "Tensor" in str(each.type)]

    def sort_tensors(self, named: dict[str, Any]) -> tuple[list[torch.Tensor], dict[str, list[torch.Tensor]]]:
        """The card's tensors that the operator reads, and those that it writes by their argument's name."""
        changing = self._written
        if self.name in _UNDECLARED and named.get("training", True):
            changing = changing | _UNDECLARED[self.name]
        read, written = [], {}
        for name in self._may_hold_tensors:
            tensors = on_card(named.get(name))
            if name in changing:
                written[name] = tensors
            if name not in self.ignored:
                read += tensors
        return read, written


def on_card(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value] if value.is_cuda else []
    if isinstance(value, (list, tuple)):
        return [each for each in value if isinstance(each, torch.Tensor) and each.is_cuda]
    return []

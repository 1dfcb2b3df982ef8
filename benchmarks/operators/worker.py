"""Runs on the simulated card. For each operator it prints its position, and then a line of JSON."""

from __future__ import annotations

import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_map

from pytest_gpumatrix._emulation import Watch

_TYPES = (torch.float32, torch.float16, torch.int64)
_TOLERANCES = {torch.float16: 5e-2}  # some of the CPU's own code sums in fp16
#: Their results are arbitrary, so only shapes and types are compared.
_ARBITRARY = (
    *("empty", "rand", "normal", "uniform", "bernoulli", "multinomial", "dropout", "rrelu", "cauchy"),
    *("exponential", "geometric", "fractional_max_pool", "resize", "_lowrank", "scaled_dot", "multi_head"),
)


def _on_cpu(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        copy = value.detach().cpu()
        if value.is_cuda and value.layout == torch.strided and value.untyped_storage().nbytes():
            # With the same strides and the same neighbours in memory, which as_strided can reach.
            flat = value.detach().new_empty(0).set_(value.untyped_storage()).cpu()
            copy = (
                copy
                if value.is_conj()
                else flat.as_strided(value.shape, value.stride(), value.storage_offset())
            )
        return copy.detach().requires_grad_(value.requires_grad)
    return "cpu" if isinstance(value, (str, torch.device)) and str(value).startswith("cuda") else value


def _results(operator: Any, given: Any) -> list[Any]:
    """With the gradients, where the inputs ask for them."""
    first, args, kwargs = given
    outputs = tree_flatten(operator(first, *args, **kwargs))[0]
    inputs = [each for each in tree_flatten(given)[0] if getattr(each, "requires_grad", False)]
    scored = [each for each in outputs if getattr(each, "requires_grad", False) and each.is_floating_point()]
    if inputs and scored:
        outputs += torch.autograd.grad(sum(each.square().sum() for each in scored), inputs, allow_unused=True)
    return [each.detach().cpu() if isinstance(each, torch.Tensor) else each for each in outputs]


def _difference(operator: Any, given: Any, dtype: torch.dtype) -> str | None:
    """Raises LookupError where torch lacks the operator on one of the two devices."""
    try:
        expected = _results(operator, tree_map(_on_cpu, given))
    except Exception as error:
        raise LookupError from error
    try:
        found = _results(operator, given)
        if any(word in operator.name for word in _ARBITRARY):
            found, expected = (
                [each.new_zeros(each.shape) for each in side if each is not None]
                for side in (found, expected)
            )
        tolerance = _TOLERANCES.get(dtype, 1e-3)
        torch.testing.assert_close(
            found, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_dtype=False
        )
    except Exception as error:
        if "Could not run 'aten::" in str(error):
            raise LookupError from error
        return f"{dtype}: {type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


def _verdicts(operator: Any, most: int, watch: Watch) -> Iterator[tuple[str, str]]:
    for dtype in _TYPES:
        if not (operator.supports_dtype(dtype, "cuda") and operator.supports_dtype(dtype, "cpu")):
            continue
        torch.manual_seed(0)
        with_gradients = dtype == torch.float32 and operator.supports_autograd
        start = watch.mark()
        try:
            samples = list(
                islice(operator.sample_inputs("cuda", dtype, requires_grad=with_gradients), 4 * most)
            )
        except Exception as error:
            seen = watch.read(start)
            yield (
                "untested" if seen.doubts or seen.made_up_reads else "differs",
                f"making samples: {error}"[:200],
            )
            continue
        for sample in samples[:: -(-len(samples) // most) or 1]:
            start = watch.mark()
            try:
                difference = _difference(operator, (sample.input, sample.args, sample.kwargs), dtype)
            except LookupError:
                continue
            seen = watch.read(start)
            if seen.doubts:
                yield "untested", seen.doubts[0]
            elif seen.made_up_reads:
                yield "made up", str(dtype)
            else:
                yield "differs" if difference else "agrees", difference or ""


def main(first: int, step: int, most: int, names: list[str]) -> None:
    watch = Watch.current()
    assert watch
    warnings.simplefilter("ignore")
    for position in range(first, len(op_db), step):
        operator = op_db[position]
        name = ".".join(filter(None, [operator.name, operator.variant_test_name]))
        if any(each in name for each in names or [""]):
            print(json.dumps({"position": position, "name": name}), flush=True)
            verdicts = list(_verdicts(operator, most, watch))
            counts = Counter(verdict for verdict, _ in verdicts)
            print(json.dumps({"name": name, "counts": counts, "examples": dict(verdicts)}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])

"""Computes an operator's results on the CPU, in the card's data types."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import torch

from . import host, limits, memory
from .plausible import without_nan
from .schema import Operator

_NARROW = (torch.float16, torch.bfloat16)
#: Their right-hand matrix. A card sums their products in fp32, and a CPU is also far quicker that way.
_PRODUCTS = {
    **{"mm": "mat2", "bmm": "mat2", "addmm": "mat2", "addmm_": "mat2", "_addmm_activation": "mat2"},
    **{"baddbmm": "batch2", "baddbmm_": "batch2", "addbmm": "batch2", "addbmm_": "batch2"},
    **{"_scaled_mm": "mat2", "_scaled_mm_v2": "mat2", "_int_mm": "mat2", "_grouped_mm": "mat2"},
}
_CUBIC = ("linalg_", "_linalg_", "cholesky", "_cholesky", "geqrf", "ormqr", "triangular_solve", "_cdist")
#: What the CPU raises where a card's kernel asserts.
_ASSERTED = re.compile(
    r"(?i)(index|target).* out of (range|bounds)|probability tensor|invalid multinomial|between 0 and 1"
)


def numbers_as_tensors(operator: Operator, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """In `x * 2` torch makes a tensor of the 2. Python gets it as a number, and must hand on a tensor."""
    for at in operator.tensor_positions:
        if at < len(args) and isinstance(args[at], (int, float, complex)):
            other = next((each for each in args if isinstance(each, torch.Tensor)), 0)
            number = torch.tensor(args[at], dtype=_WIDEST[type(args[at])], device=host.CPU)
            promoted = torch.result_type(other, args[at])
            number = number if torch.result_type(other, number) == promoted else number.to(promoted)
            args = (*args[:at], number, *args[at + 1 :])
    return args


_WIDEST = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


def is_worth_computing(
    operator: Operator,
    named: dict[str, Any],
    read: list[torch.Tensor],
    results: list[torch.Tensor],
    made_up: bool,
) -> bool:
    if not limits.are_small(read, results, made_up):
        return False
    if made_up and operator.name.startswith(_CUBIC):  # a made-up matrix is singular
        return False
    return _multiply_adds(operator.name, named, results) <= limits.MOST_MULTIPLY_ADDS


def _multiply_adds(name: str, named: dict[str, Any], results: list[torch.Tensor]) -> int:
    """Roughly, and only where they can far outnumber the elements."""
    if name in _PRODUCTS:
        return int(results[0].numel() * named[_PRODUCTS[name]].shape[-2])
    if "conv" in name and "weight" in named:
        return int(named.get("grad_output", results[0]).numel() * named["weight"].shape[1:].numel())
    if "attention" in name and "key" in named:
        return int(4 * named["query"].numel() * named["key"].shape[-2])
    if name.startswith(_CUBIC) and results:
        return int(max(each.numel() * min(each.shape[-2:], default=1) for each in results))
    return 0


def compute(
    operator: Operator,
    named: dict[str, Any],
    written: dict[str, list[torch.Tensor]],
    returned: tuple[Any, ...],
    made_up: bool,
) -> list[tuple[torch.Tensor, torch.Tensor]] | None:
    """Each result on the card with its values, or None if the CPU cannot compute them. Changes no tensor."""
    with host.without_autocast():
        for widened in (True,) if _computes_in_fp32(operator.name) or operator.formula else (False, True):
            try:
                with _seeded(named.get("generator")) if operator.is_random else nullcontext():
                    pairs = _compute(operator, named, written, returned, widened)
                return [(tensor, without_nan(values) if made_up else values) for tensor, values in pairs]
            except Exception as error:
                if not made_up and (operator.name == "_assert_async" or _ASSERTED.search(str(error))):
                    raise RuntimeError(f"CUDA error: device-side assert triggered: {error}") from None
    return None


@cache
def _computes_in_fp32(name: str) -> bool:
    """As a card does. The CPU's code for these may round earlier. Others are widened only if they fail."""
    return name in _PRODUCTS or bool(re.search(r"conv|_norm|^(add|sub|mul|div|sum|mean)_?$", name))


def _compute(
    operator: Operator,
    named: dict[str, Any],
    written: dict[str, list[torch.Tensor]],
    returned: tuple[Any, ...],
    widened: bool,
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    given = {}
    for name, value in named.items():
        if name in operator.ignored and name in written:
            given[name] = _blank(value, widened, operator.shapes_by_value)
        elif name not in operator.ignored:
            given[name] = _on_host(value, widened, copied=name in written)
    if operator.name in _PRODUCTS and _uses_tf32(named["self"]):
        right = _PRODUCTS[operator.name]
        left = "batch1" if "batch1" in given else "mat1" if "mat1" in given else "self"
        given.update({name: _rounded_to_tf32(given[name]) for name in (left, right)})

    if operator.formula:
        answer = operator.formula(**{name: given[name] for name in given if name not in operator.ignored})
        answers = answer if isinstance(answer, tuple) else (answer,)
        given.update(zip(operator.outs, answers))
    else:
        answer = call(operator, given)
        answers = answer if len(operator.returns) > 1 else (answer,)
    pairs: list[Any] = [(named.get(name), given.get(name)) for name in written]
    pairs += [(returned[at], answers[at]) for at in operator.new_returns if at < len(answers)]
    flat = [each for pair in pairs for each in (zip(*pair) if isinstance(pair[0], list) else [pair])]
    return [pair for pair in flat if all(isinstance(each, torch.Tensor) for each in pair)]


def call(operator: Operator, given: dict[str, Any]) -> Any:
    positional = [given[name] for name in operator.positional if name in given]
    if not _takes_numbers(operator.name):
        positional = list(numbers_as_tensors(operator, tuple(positional)))
    return operator.overload(
        *positional, **{name: given[name] for name in given if name not in operator.positional}
    )


@cache
def _takes_numbers(name: str) -> bool:
    return bool(torch._C._should_allow_numbers_as_tensors(name))


def _on_host(value: Any, widened: bool, copied: bool) -> Any:
    if isinstance(value, torch.Tensor):
        values = memory.read(value) if value.is_cuda else value
        return values.float() if widened and value.dtype in _NARROW else values.clone() if copied else values
    if isinstance(value, list):
        return [_on_host(each, widened, copied) for each in value]
    if isinstance(value, torch.device):
        return host.CPU
    if isinstance(value, torch.dtype) and widened and value in _NARROW:
        return torch.float32
    return None if isinstance(value, torch.Generator) else value


def _blank(value: Any, widened: bool, unshaped: bool) -> Any:
    if isinstance(value, list):
        return [_blank(each, widened, unshaped) for each in value]
    dtype = torch.float32 if widened and value.dtype in _NARROW else value.dtype
    return torch.zeros(0 if unshaped else value.shape, dtype=dtype, device=host.CPU)


@contextmanager
def _seeded(generator: torch.Generator | None) -> Iterator[None]:
    """The draws follow from the state of the card's generator, and leave the CPU's generator as it was.

    So a seed repeats them, and a checkpointed layer gets the same dropout twice.
    """
    generator = generator or torch.cuda.default_generators[torch.cuda.current_device()]
    seed = zlib.crc32(bytes(generator.get_state().tolist()))
    kept = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(kept)


def _uses_tf32(matrix: torch.Tensor) -> bool:
    if matrix.dtype != torch.float32:
        return False
    settings, is_new = torch.backends.cuda.matmul, hasattr(torch._C, "_get_fp32_precision_getter")
    allowed = settings.fp32_precision == "tf32" if is_new else settings.allow_tf32
    return bool(allowed and torch.cuda.get_device_capability(matrix.device) >= (8, 0))


def _rounded_to_tf32(values: torch.Tensor) -> torch.Tensor:
    """TF32 keeps 10 of fp32's 23 bits of fraction."""
    rounded = ((values.view(torch.int32) + (1 << 12)) & -(1 << 13)).view(torch.float32)
    return torch.where(values.isfinite(), rounded, values)

"""Runs one of torch's CUDA operators, and then gives its results their values."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from . import copies, cpu, driver, limits, memory, plausible, uniform
from .blocks import blocks
from .schema import Operator, on_card

#: They answer with a Python number.
_READING = ("_local_scalar_dense", "equal")


class _Thread(threading.local):
    #: The operator whose CUDA code is running, if the operators that it calls need no values.
    outer: Operator | None = None


class _ReadsInside(Exception):
    """Stops CUDA code that turns out to need the values of its own steps."""


_thread = _Thread()


def run(operator: Operator, kernel: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _thread.outer:
        if _reads_on_the_host(operator, args) and not _is_served_apart(_thread.outer):
            _thread.outer.reads_inside = True
            raise _ReadsInside
        return kernel(*cpu.numbers_as_tensors(operator, args), **kwargs)
    blocks.catch_up()
    cuda_code = partial(_run_cuda_code, operator, kernel, cpu.numbers_as_tensors(operator, args), kwargs)
    if operator.name == "copy_":
        return copies.copy(args[0], args[1], cuda_code)
    if operator.name == "resize_":
        return copies.resize(args[0], cuda_code)
    named = dict(zip(operator.arguments, args), **kwargs)
    read, written = operator.sort_tensors(named)
    if operator.name in _READING:
        return _answer(operator, read, cuda_code())
    if operator.name == "multinomial":
        plausible.make_drawable(args[0])
    returned = _without_effect(operator, cuda_code, written)
    _give_values(operator, named, read, written, returned if len(operator.returns) > 1 else (returned,))
    return returned


def _is_served_apart(operator: Operator) -> bool:
    """What the steps inside these read changes nothing, as their answers and shapes come from the CPU."""
    return operator.name in ("copy_", "resize_", *_READING) or operator.shapes_by_value


def _reads_on_the_host(operator: Operator, args: tuple[Any, ...]) -> bool:
    if operator.name == "copy_":
        return not args[0].is_cuda
    return operator.name in _READING or operator.shapes_by_value


def _run_cuda_code(
    operator: Operator, kernel: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    before = driver.in_operator(1)
    _thread.outer = None if operator.reads_inside else operator
    try:
        return kernel(*args, **kwargs)
    except RuntimeError as error:
        if "INTERNAL ASSERT" in str(error):  # such code checks what its kernels found, as that of `mode` does
            driver.note_doubt(f"torch's {operator.name} failed its own check, perhaps because no kernel ran")
        raise
    finally:
        _thread.outer = None
        driver.in_operator(before)


def _without_effect(
    operator: Operator, cuda_code: Callable[[], Any], written: dict[str, list[torch.Tensor]]
) -> Any:
    """Runs the CUDA code, and leaves the tensors that it updates with the values that they had."""
    if not operator.reads_inside:
        try:
            return cuda_code()
        except Exception:
            if not operator.reads_inside:
                raise
    updated = [each for name, tensors in written.items() if name not in operator.ignored for each in tensors]
    small = [each for each in updated if each.numel() <= limits.MOST_ELEMENTS and not memory.is_made_up(each)]
    kept = [(each, memory.read(each).clone(), memory.is_made_up(each)) for each in small]
    returned = cuda_code()
    for tensor, values, made_up in kept:
        memory.write(tensor, values, made_up)
    return returned


@driver.doubting_errors
def _give_values(
    operator: Operator,
    named: dict[str, Any],
    read: list[torch.Tensor],
    written: dict[str, list[torch.Tensor]],
    returned: tuple[Any, ...],
) -> None:
    changed = [each for tensors in written.values() for each in tensors]
    sources = set(map(memory.identity, read))
    new = [each for at in operator.new_returns for each in on_card(returned[at])]
    new = [each for each in new if memory.identity(each) not in sources]
    made_up = any(map(memory.is_made_up, read))
    results = [*changed, *new]
    if made_up and operator.name == "argmax" and memory.uniform_value(read[0]) is not None:
        memory.write_uniform(results[0], plausible.likeliest(named), made_up=True)
        return
    if cpu.is_worth_computing(operator, named, read, results, made_up):
        computed = cpu.compute(operator, named, written, returned, made_up)
        if computed is not None:
            made_up = any(map(memory.is_made_up, read))  # reading can find that a value was lost
            _store(operator, computed, results, new, made_up)
            if made_up and operator.shapes_by_value:
                driver.note_made_up_read(may_be_size=True)
            return
    value = uniform.result(operator, named, read, results, made_up)
    for tensor in results:
        is_new = any(tensor is each for each in new)
        memory.write_uniform(tensor, 0 if value is None else value, made_up or value is None, is_new)
    if operator.shapes_by_value:
        driver.note_made_up_read(may_be_size=True)


def _store(
    operator: Operator,
    computed: list[tuple[torch.Tensor, torch.Tensor]],
    results: list[torch.Tensor],
    new: list[torch.Tensor],
    made_up: bool,
) -> None:
    left, new_ones = {id(each): each for each in results}, {id(each) for each in new}
    for tensor, values in computed:
        if not tensor.is_cuda:  # the seed of attention's dropout
            tensor.copy_(values)
        if id(tensor) not in left:
            continue
        if operator.shapes_by_value and tensor.shape != values.shape:
            tensor.resize_(values.shape)
        if tensor.shape == values.shape or (operator.formula and not values.dim()):
            memory.write(left.pop(id(tensor)), values, made_up, whole=id(tensor) in new_ones)
    for tensor in left.values():  # by-products that only the CUDA code has
        memory.make_up(tensor, whole=id(tensor) in new_ones)


def _answer(operator: Operator, read: list[torch.Tensor], from_cuda_code: Any) -> Any:
    if operator.name == "equal" and read[0].shape != read[1].shape:
        return from_cuda_code
    is_small = limits.are_small(read, [], made_up=False)
    is_uniform = all(memory.uniform_value(each) is not None for each in read)
    values = [memory.read(each if is_small else each[(slice(1),) * each.dim()]) for each in read]
    if not (is_small or is_uniform) or any(map(memory.is_made_up, read)):
        driver.note_made_up_read(operator.name != "equal" and limits.may_be_size(read[0]))
    return operator.overload(*values)

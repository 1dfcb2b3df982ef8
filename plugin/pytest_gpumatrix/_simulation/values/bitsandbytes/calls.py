"""Follows each call of the native library with its formula."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, ModuleType
from typing import Any

import torch

from .. import driver, host, limits, memory
from ..blocks import ZERO, Block, blocks
from ..dispatcher import Entry
from . import blockwise, int8, optimizers
from .work import Array, Work

#: Each takes the groups of its pattern, and then the C function's arguments.
_FORMULAS: dict[str, Callable[..., Work]] = {**blockwise.FORMULAS, **int8.FORMULAS, **optimizers.FORMULAS}


def serve_library(cextension: ModuleType) -> None:
    library = getattr(cextension, "lib", None)
    library = library if isinstance(library, ctypes.CDLL) else getattr(library, "_lib", None)
    if isinstance(library, ctypes.CDLL):
        library.__class__ = _Library
        for name in list(filter(_formula_of, vars(library))):  # functions that were looked up already
            delattr(library, name)


def _formula_of(name: str) -> Callable[..., Work] | None:
    for pattern, formula in _FORMULAS.items():
        if found := re.fullmatch(pattern, name):
            return partial(formula, *found.groups())
    return None


class _Library(ctypes.CDLL):
    def __getitem__(self, name: str) -> Any:
        function, formula = super().__getitem__(name), _formula_of(name)
        return _Function(function, formula) if formula else function


class _Function(Entry):
    """Passes for the ctypes function, whose argument types bitsandbytes sets."""

    def __init__(self, native: Any, formula: Callable[..., Work]) -> None:
        vars(self).update(_function=partial(_call, native, formula), _native=native)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._native, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._native, name, value)


def _call(native: Any, formula: Callable[..., Work], *arguments: Any) -> Any:
    blocks.catch_up()
    shared = _meet_tensors(sys._getframe(2))
    try:
        work = formula(*(getattr(each, "value", each) or 0 for each in arguments))
    except (TypeError, NotImplementedError):  # arguments or settings that the formula does not know
        return native(*arguments)
    places = {}
    for array in filter(Array.numel, (*work.reads, *work.writes)):
        block = blocks.holding(array.address)
        if not block or array.address + array.size > block.start + block.size:
            return native(*arguments)
        places[array] = block
    before = driver.in_operator(1)
    try:
        status = native(*arguments)
    finally:
        driver.in_operator(before)
    _give_values(work, places)
    if any(places[each] in shared and places[each].made_up for each in work.writes if each.numel()):
        driver.note_made_up_read(may_be_size=False)  # the host reads paged memory unseen
    return status


def _meet_tensors(caller: FrameType) -> list[Block]:
    """The caller's new, empty tensors have met no operator yet. Returns the blocks of its paged ones."""
    shared = []
    for value in list(caller.f_locals.values()):
        if isinstance(value, torch.Tensor) and value.numel() and value.layout == torch.strided:
            if value.is_cuda:
                memory.block_of(value, to_write=True)
            elif getattr(value, "is_paged", False):
                shared.append(memory.block_of(value, to_write=True))
                shared[-1].fill = None
    return shared


@driver.doubting_errors
def _give_values(work: Work, places: dict[Array, Block]) -> None:
    def view(array: Array) -> Any:
        if not array.numel():
            return None
        places[array].write_out_fill()
        return host.flat_view(array.address, array.size, array.dtype).view(array.shape)

    made_up = any(places[each].made_up for each in work.reads if each.numel())
    results: Any = [None] * len(work.writes)
    is_quick = not made_up and work.multiply_adds <= limits.MOST_MULTIPLY_ADDS
    if not work.reads or (is_quick and limits.is_small(max(each.numel() for each in places))):
        with host.without_autocast():
            results = work.formula(*map(view, work.reads))
    for array, values in zip(work.writes, results):
        if not array.numel():
            continue
        block, whole = places[array], array.size == places[array].size
        if values is None:
            block.made_up, block.fill = True, ZERO if whole else block.fill
        elif isinstance(values, torch.Tensor):
            if whole:
                block.made_up, block.fill = False, None
            view(array).copy_(values.reshape(array.shape))
        else:
            host.zero(array.address, array.size)
            block.made_up &= not whole

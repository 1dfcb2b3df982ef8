"""Chooses the launches that are worth interpreting, and has a forked child do it."""

from __future__ import annotations

import ctypes
import mmap
import os
import signal
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import torch

from .. import driver, limits, memory
from ..blocks import Block
from ..blocks import blocks as all_blocks
from ..dispatcher import Entry

_LARGEST_LAUNCH = 16 << 20  # bytes in all its tensors
_MOST_REPEATS = 4  # of a kernel with the same shapes, so that a training loop or a tuner stays quick
_SECONDS = 30  # of the CPU, for a launch that is stuck; the interpreter counts its steps and ends sooner

_repeats: Counter[Any] = Counter()
#: For each kernel, the bytes of the smallest launch that the interpreter failed on, or found too long.
_too_hard: dict[int, int] = {}


@Entry
@driver.doubting_errors
def estimate(kernel: Any, arguments: Sequence[Any], interpret: Callable[[], None]) -> None:
    if not driver.touched_count.value:  # inside an operator, nothing is touched
        return
    tensors = [each for each in arguments if isinstance(each, torch.Tensor) and each.is_cuda and each.numel()]
    launch = (id(kernel), *((each.shape, each.dtype) for each in tensors))
    size = sum(each.numel() * each.element_size() for each in tensors)
    if not 0 < size < _too_hard.get(id(kernel), _LARGEST_LAUNCH + 1) or _repeats[launch] >= _MOST_REPEATS:
        return
    _repeats[launch] += 1
    if not limits.are_small(tensors, [], made_up=False):
        return
    all_blocks.catch_up()
    blocks = list({memory.block_of(each): None for each in tensors})
    if sum(block.size for block in blocks) <= _LARGEST_LAUNCH and not _in_a_child(interpret, blocks):
        _too_hard[id(kernel)] = size


def _in_a_child(work: Callable[[], None], blocks: list[Block]) -> bool:
    """The interpreter patches Triton, and follows any address that it is given."""
    for block in blocks:
        block.write_out_fill()
    with mmap.mmap(-1, sum(block.size for block in blocks) + 1) as results:
        with warnings.catch_warnings(), suppress(OSError):  # a program may reap all its children itself
            warnings.simplefilter("ignore")  # that this process has threads
            os.waitpid(os.fork() or _work_and_exit(work, blocks, results), 0)
        if not results[-1]:
            return False
        for block in blocks:
            ctypes.memmove(block.start, results.read(block.size), block.size)
    return True


def _work_and_exit(work: Callable[[], None], blocks: list[Block], results: mmap.mmap) -> NoReturn:
    try:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        for timer, number in ((signal.ITIMER_PROF, signal.SIGPROF), (signal.ITIMER_REAL, signal.SIGALRM)):
            signal.signal(number, signal.SIG_DFL)
            signal.setitimer(timer, _SECONDS if number == signal.SIGPROF else 3 * _SECONDS)
        work()
        results.write(b"".join([*(ctypes.string_at(block.start, block.size) for block in blocks), b"\1"]))
    finally:
        os._exit(0)

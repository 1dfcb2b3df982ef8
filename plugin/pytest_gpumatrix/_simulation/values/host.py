"""The card's memory is host memory at the same addresses, so the CPU can read and write it."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch

CPU = torch.device("cpu")
_FIRST, _END = 1 << 16, 1 << 48  # of a process's addresses
_libc = ctypes.PyDLL(None)


@cache
def _all_memory(dtype: torch.dtype) -> tuple[torch.Tensor, int]:
    """A view of this costs a tenth of a tensor that is made from an address."""
    with torch.inference_mode(False):
        flat = torch.frombuffer((ctypes.c_char * (_END - _FIRST)).from_address(_FIRST), dtype=dtype)
    return flat, flat.element_size()


def view(address: int, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int]) -> torch.Tensor:
    flat, width = _all_memory(dtype)
    return flat.as_strided(shape, strides, (address - _FIRST) // width)


def flat_view(address: int, size: int, dtype: torch.dtype) -> torch.Tensor:
    return view(address, dtype, (size // _all_memory(dtype)[1],), (1,))


def view_of(tensor: torch.Tensor) -> torch.Tensor:
    same = view(tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
    same = same.conj() if tensor.is_conj() else same
    return same._neg_view() if tensor.is_neg() else same


def without_autocast() -> AbstractContextManager[Any]:
    """The program's autocast for the CPU must not apply to what the CPU computes for the card."""
    is_off = torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.AutocastCPU)
    return nullcontext() if is_off else torch.autocast("cpu", enabled=False)


def zero(address: int, size: int) -> None:
    """Whole pages of a large range go back to the system, and then read as zeros."""
    first, last = address + -address % mmap.PAGESIZE, address + size - (address + size) % mmap.PAGESIZE
    pages = ctypes.c_void_p(first), ctypes.c_size_t(last - first)
    if size < 1 << 20 or _libc.madvise(*pages, mmap.MADV_DONTNEED):
        ctypes.memset(address, 0, size)
    else:
        ctypes.memset(address, 0, first - address)
        ctypes.memset(last, 0, address + size - last)

"""Copies to, from and on the card."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import torch

from . import driver, host, limits, memory


def copy(target: torch.Tensor, source: Any, cuda_code: Callable[[], Any]) -> torch.Tensor:
    if not isinstance(source, torch.Tensor):
        source = torch.tensor(source, dtype=target.dtype, device=host.CPU)
    # Here the CUDA code would launch nothing, but might convert the whole of a large checkpoint on the host.
    is_plain = target.shape == source.shape and target.is_contiguous() and source.is_contiguous()
    if not (is_plain and target.is_cuda != source.is_cuda and target.numel() > limits.MOST_ELEMENTS):
        cuda_code()
    if target.numel():
        (_to_card if target.is_cuda else _to_host)(target, source)
    return target


def resize(tensor: torch.Tensor, cuda_code: Callable[[], Any]) -> torch.Tensor:
    """A storage that grows moves to another address, and takes its bytes along."""
    old = memory.block_of(tensor) if tensor.untyped_storage().nbytes() else None
    cuda_code()
    if old and old.start != tensor.untyped_storage().data_ptr():
        new = memory.block_of(tensor, to_write=True)
        if old.size > limits.MOST_ELEMENTS:
            new.made_up = True
        else:
            old.write_out_fill()
            new.write_out_fill()
            ctypes.memmove(new.start, old.start, old.size)
            new.made_up = old.made_up
    return tensor


@driver.doubting_errors
def _to_card(target: torch.Tensor, source: torch.Tensor) -> None:
    made_up = source.is_cuda and memory.is_made_up(source)
    if limits.are_small([source], [target], made_up):
        values = memory.read(source) if source.is_cuda else source
        memory.write(target, values, source.is_cuda and memory.is_made_up(source))
        return
    value = memory.uniform_value(source) if source.is_cuda else _uniform_on_host(source)
    if value is None:
        memory.make_up(target)
    else:
        converted = value and torch.tensor(value, dtype=source.dtype, device=host.CPU).to(target.dtype).item()
        memory.write_uniform(target, converted, made_up)


def _uniform_on_host(source: torch.Tensor) -> Any:
    """Only a mask is looked through. Reading weights would bring their file into memory."""
    if source.numel() > 1 and source.dtype not in (torch.bool, torch.int64):
        return None
    least, most = source.aminmax() if source.numel() > 1 else (source, source)
    return least.item() if least == most else None


@driver.doubting_errors
def _to_host(target: torch.Tensor, source: torch.Tensor) -> None:
    value = memory.uniform_value(source)
    if value is None or source.numel() <= limits.MOST_ELEMENTS:
        target.copy_(memory.read(source))
    elif not value and memory.is_made_up(source) and target.is_contiguous():
        host.zero(target.data_ptr(), target.numel() * target.element_size())
    else:
        target.copy_(torch.tensor(value, dtype=source.dtype, device=host.CPU))
    if memory.is_made_up(source):
        driver.note_made_up_read(limits.may_be_size(source))

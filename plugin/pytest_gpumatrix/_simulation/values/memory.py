"""Reads and writes the values of a tensor on the card, and keeps its block's account of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from . import host
from .blocks import ZERO, Block, Fill, blocks

#: The identity of a tensor's storage, if possible without making a Python object of the storage.
identity: Callable[[torch.Tensor], int] = getattr(
    torch._C, "_storage_address", lambda tensor: tensor.untyped_storage()._cdata
)


def _known_block(tensor: torch.Tensor) -> Block | None:
    block = blocks.by_identity.get(identity(tensor))
    return block if block and block.is_of(tensor.untyped_storage()) else None


def _start_of(tensor: torch.Tensor) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def block_of(tensor: torch.Tensor, to_write: bool = False) -> Block:
    """The tensor's storage must not be empty."""
    return _known_block(tensor) or blocks.add(tensor.untyped_storage(), to_write)


def _block_unless_stray(tensor: torch.Tensor) -> Block | None:
    return _known_block(tensor) or (None if blocks.is_stray(_start_of(tensor)) else block_of(tensor))


def is_made_up(tensor: torch.Tensor) -> bool:
    if not tensor.numel():
        return False
    block = _block_unless_stray(tensor)
    return not block or block.made_up


def uniform_value(tensor: torch.Tensor) -> Any:
    """The value of every element, or None if they may differ."""
    return _uniform_value(tensor, _block_unless_stray(tensor)) if tensor.numel() else None


def _uniform_value(tensor: torch.Tensor, block: Block | None) -> Any:
    fill = block.fill if block else ZERO
    if fill is ZERO or (fill and fill.dtype == tensor.dtype and not (tensor.is_conj() or tensor.is_neg())):
        return fill.value
    return None


def read(tensor: torch.Tensor) -> torch.Tensor:
    """The values on the CPU, for reading only. Reading can find that they are lost, and so made up."""
    block = _block_unless_stray(tensor) if tensor.numel() else None
    if not block or block.fill is ZERO:
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=host.CPU)
    if block.fill:
        if (value := _uniform_value(tensor, block)) is not None:
            return torch.full(tensor.shape, value, dtype=tensor.dtype, device=host.CPU)
        block.write_out_fill()
    return host.view_of(tensor)


def write(tensor: torch.Tensor, values: torch.Tensor, made_up: bool, whole: bool = False) -> None:
    """`whole` says that nothing else in the tensor's block matters, as in an operator's new result."""
    if not tensor.numel():
        return
    block = block_of(tensor, to_write=True)
    if whole or _covers(tensor, block):
        block.fill, block.made_up = None, made_up
    else:
        block.write_out_fill()
        block.made_up |= made_up
    host.view_of(tensor).copy_(values)


def write_uniform(tensor: torch.Tensor, value: Any, made_up: bool, whole: bool = False) -> None:
    """For large tensors. It costs no memory, and so cannot give a part of a block a value of its own."""
    if not tensor.numel():
        return
    is_gradient = tensor.is_floating_point() and torch._C._current_graph_task_id() != -1
    if (is_gradient or (made_up and not value)) and not _known_block(tensor):
        blocks.mark_made_up(_start_of(tensor))
        return
    block = block_of(tensor, to_write=True)
    if whole or _covers(tensor, block):
        block.fill, block.made_up = Fill(value, tensor.dtype) if value else ZERO, made_up
    else:
        block.made_up |= made_up or _uniform_value(tensor, block) != value


def make_up(tensor: torch.Tensor, whole: bool = False) -> None:
    write_uniform(tensor, 0, made_up=True, whole=whole)


def _covers(tensor: torch.Tensor, block: Block) -> bool:
    if tensor.numel() * tensor.element_size() != block.size:
        return False
    return tensor.is_contiguous() or all(
        step or size == 1 for size, step in zip(tensor.shape, tensor.stride())
    )

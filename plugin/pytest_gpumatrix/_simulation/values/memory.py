"""What each piece of the card's memory holds, and whether that is true or made up.

The card's memory is host memory at the same addresses, so the CPU can read and write it. Pages that are never
touched cost nothing, so a block that holds one value throughout only remembers that value.

A large made-up result gets no block, and only its address is kept. A block needs the tensor's storage as a
Python object, and from torch 2.10 that object stops autograd from summing gradients in place, which would
raise the program's peak.
"""

from __future__ import annotations

import ctypes
import mmap
import threading
from bisect import bisect_left, bisect_right, insort
from typing import Any, NamedTuple

import torch

from . import driver

CPU = torch.device("cpu")
_LARGEST_FILL = 64 << 20  # bytes
_libc = ctypes.PyDLL(None)
_lock = threading.RLock()


class Fill(NamedTuple):
    value: Any
    dtype: torch.dtype | None  # None for zero, which reads the same in every type


ZERO = Fill(0, None)


class Block:
    """The memory of one storage of torch's, which all views of a tensor share."""

    __slots__ = ("_host", "fill", "identity", "made_up", "size", "start")

    def __init__(self, storage: torch.UntypedStorage, made_up: bool) -> None:
        self.start: int = storage.data_ptr()
        self.size: int = storage.nbytes()
        # While this weak reference lasts, no other storage gets the same identity.
        self.identity: int = storage._weak_ref()
        self.made_up = made_up
        #: What the block holds in place of its bytes, if anything. Recycled memory is full of old values.
        self.fill: Fill | None = ZERO
        self._host: torch.UntypedStorage | None = None

    def is_in_use(self) -> bool:
        storage = torch.UntypedStorage._new_with_weak_ptr(self.identity)
        return storage is not None and (storage.data_ptr(), storage.nbytes()) == (self.start, self.size)

    def is_covered_by(self, tensor: torch.Tensor) -> bool:
        return bool(tensor.numel() * tensor.element_size() == self.size and _has_no_repeats(tensor))

    def uniform_value(self, dtype: torch.dtype) -> Any:
        return self.fill.value if self.fill and self.fill.dtype in (None, dtype) else None

    def view(self, dtype: torch.dtype, start: int, shape: Any, strides: Any = ()) -> torch.Tensor:
        """A CPU tensor on the block's own bytes, from the address `start`."""
        if self._host is None:
            buffer = (ctypes.c_char * self.size).from_address(self.start)
            self._host = torch.frombuffer(buffer, dtype=torch.uint8).untyped_storage()
        if self.fill:
            self._write_fill()
        view = torch.empty(0, dtype=dtype, device=CPU)
        return view.set_(self._host, (start - self.start) // view.element_size(), shape, strides)

    def _write_fill(self) -> None:
        with _lock:  # loaders write the parts of one tensor from several threads
            if self.fill and self.fill.dtype and self.size <= _LARGEST_FILL:
                torch.empty(0, dtype=self.fill.dtype, device=CPU).set_(self._host).fill_(self.fill.value)
            elif self.fill:
                zero(self.start, self.size)
                self.made_up |= self.fill is not ZERO
            self.fill = None


class _Blocks:
    """All blocks by their address. A freed one stays until a search meets it."""

    def __init__(self) -> None:
        self.by_start: dict[int, Block] = {}
        self._starts: list[int] = []
        self._strays: list[int] = []  # sorted addresses of made-up values that have no block
        self._other_kernels_ran = False
        self._anything_written = False

    def holding(self, address: int) -> Block | None:
        with _lock:
            while position := bisect_right(self._starts, address):
                block = self.by_start[self._starts[position - 1]]
                if block.is_in_use():
                    return block if address < block.start + block.size else None
                del self._starts[position - 1], self.by_start[block.start]
                torch.UntypedStorage._free_weak_ref(block.identity)
        return None

    def add(self, storage: torch.UntypedStorage, to_write: bool) -> Block:
        start = storage.data_ptr()
        with _lock:
            if shared := self.holding(start):  # DLPack gives the same memory a second storage
                return shared
            strays = slice(
                bisect_left(self._strays, start), bisect_left(self._strays, start + storage.nbytes())
            )
            # What no operator wrote may be the result of a kernel that found it through a table of pointers.
            suspect = self._anything_written or (self._other_kernels_ran and not to_write)
            suspect |= hasattr(storage, "resizable") and not storage.resizable()  # another library's memory
            block = self.by_start[start] = Block(storage, made_up=suspect or bool(self._strays[strays]))
            del self._strays[strays]
            insort(self._starts, start)
        return block

    def mark_touched(self, addresses: list[int]) -> None:
        with _lock:
            self._other_kernels_ran = True
            for address in addresses:
                if address == driver.ANYWHERE:
                    self._anything_written = True
                    for each in self.by_start.values():
                        each.made_up = True
                else:
                    self.mark(address)

    def mark(self, address: int) -> None:
        with _lock:
            if block := self.holding(address):
                block.made_up = True
            elif not self.is_stray(address):
                insort(self._strays, address)

    def is_stray(self, address: int) -> bool:
        position = bisect_left(self._strays, address)
        return self._strays[position : position + 1] == [address]


blocks = _Blocks()


def catch_up() -> None:
    """Kernels outside torch's operators compute nothing, so all that they were given is now made up."""
    if driver.touched_count.value:
        blocks.mark_touched(driver.take_touched())


def start_of(tensor: torch.Tensor) -> int:
    """The address of its storage. Here and below, the tensor must have at least one element."""
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())


def _known_block(start: int) -> Block | None:
    block = blocks.by_start.get(start)
    return block if block and block.is_in_use() else None


def block_of(tensor: torch.Tensor, to_write: bool = False) -> Block:
    return _known_block(start_of(tensor)) or blocks.add(tensor.untyped_storage(), to_write)


def _block_unless_stray(tensor: torch.Tensor) -> Block | None:
    start = start_of(tensor)
    return _known_block(start) or (None if blocks.is_stray(start) else block_of(tensor))


def is_made_up(tensor: torch.Tensor) -> bool:
    if not tensor.numel():
        return False
    block = _block_unless_stray(tensor)
    return not block or block.made_up


def uniform_value(tensor: torch.Tensor) -> Any:
    """The value of every element, or None if they may differ."""
    if not tensor.numel() or tensor.is_conj() or tensor.is_neg():
        return None
    block = _block_unless_stray(tensor)
    return block.uniform_value(tensor.dtype) if block else 0


def read(tensor: torch.Tensor) -> torch.Tensor:
    """The values on the CPU, for reading only. Ask `is_made_up` afterwards."""
    value = uniform_value(tensor)
    if value is not None and value != 0:
        return torch.full(tensor.shape, value, dtype=tensor.dtype, device=CPU)
    if value is not None or not tensor.numel():
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device=CPU)
    return _view(tensor, block_of(tensor))


def write(tensor: torch.Tensor, values: torch.Tensor, made_up: bool, whole: bool = False) -> None:
    """`whole` says that nothing else in the tensor's block matters, as in an operator's new result."""
    if not tensor.numel():
        return
    block = block_of(tensor, to_write=True)
    if whole or block.is_covered_by(tensor):
        block.fill, block.made_up = None, made_up
    block.made_up |= made_up
    _view(tensor, block).copy_(values)


def write_uniform(tensor: torch.Tensor, value: Any, made_up: bool, whole: bool = False) -> None:
    """For large tensors. It costs no memory, and so cannot give a part of a block a value of its own."""
    if not tensor.numel():
        return
    is_gradient = tensor.is_floating_point() and torch._C._current_graph_task_id() != -1
    if (is_gradient or (made_up and not value)) and not _known_block(start_of(tensor)):
        blocks.mark(start_of(tensor))
        return
    block = block_of(tensor, to_write=True)
    if whole or block.is_covered_by(tensor):
        block.fill, block.made_up = Fill(value, tensor.dtype) if value else ZERO, made_up
    else:
        block.made_up |= made_up or block.uniform_value(tensor.dtype) != value


def make_up(tensor: torch.Tensor, whole: bool = False) -> None:
    write_uniform(tensor, 0, made_up=True, whole=whole)


def zero(start: int, size: int) -> None:
    """Whole pages of a large range go back to the system, and then read as zeros."""
    first, last = -(-start // mmap.PAGESIZE) * mmap.PAGESIZE, (start + size) // mmap.PAGESIZE * mmap.PAGESIZE
    if size < 1 << 20 or _libc.madvise(
        ctypes.c_void_p(first), ctypes.c_size_t(last - first), mmap.MADV_DONTNEED
    ):
        ctypes.memset(start, 0, size)
    else:
        ctypes.memset(start, 0, first - start)
        ctypes.memset(last, 0, start + size - last)


def _view(tensor: torch.Tensor, block: Block) -> torch.Tensor:
    view = block.view(tensor.dtype, tensor.data_ptr(), tensor.shape, tensor.stride())
    view = view.conj() if tensor.is_conj() else view
    return view._neg_view() if tensor.is_neg() else view


def _has_no_repeats(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() or all(
        stride or size == 1 for size, stride in zip(tensor.shape, tensor.stride())
    )

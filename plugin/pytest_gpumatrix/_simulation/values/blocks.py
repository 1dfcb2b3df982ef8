"""The pieces of the card's memory, and whether the values in each are true or made up.

Untouched pages cost nothing, so a block that holds one value throughout only remembers that value.

A large made-up result gets no block, and only its address is kept, as a stray. A block needs the tensor's
storage as a Python object, and from torch 2.10 that object stops autograd from summing gradients in place,
which would raise the program's peak.
"""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right, insort
from typing import Any, NamedTuple

import torch

from . import driver, host

_LARGEST_FILL = 64 << 20  # bytes
_lock = threading.RLock()


class Fill(NamedTuple):
    value: Any
    dtype: torch.dtype | None  # None for zero, which reads the same in every type


ZERO = Fill(0, None)


class Block:
    """The memory of one storage of torch's, which all views of a tensor share."""

    __slots__ = ("fill", "identity", "made_up", "size", "start")

    def __init__(self, storage: torch.UntypedStorage, made_up: bool) -> None:
        self.start: int = storage.data_ptr()
        self.size: int = storage.nbytes()
        # While this weak reference lasts, no other storage gets the same identity.
        self.identity: int = storage._weak_ref()
        self.made_up = made_up
        #: What the block holds in place of its bytes, if anything. Recycled memory is full of old values.
        self.fill: Fill | None = ZERO

    def is_of(self, storage: torch.UntypedStorage | None) -> bool:
        """A storage can be freed, and moved or resized."""
        return storage is not None and storage.data_ptr() == self.start and storage.nbytes() == self.size

    def write_out_fill(self) -> None:
        """Must come before the bytes are read, or written in part."""
        with _lock:  # loaders write the parts of one tensor from several threads
            if self.fill and self.fill.dtype and self.size <= _LARGEST_FILL:
                host.flat_view(self.start, self.size, self.fill.dtype).fill_(self.fill.value)
            elif self.fill:
                host.zero(self.start, self.size)
                self.made_up |= self.fill is not ZERO
            self.fill = None


class _Blocks:
    """A freed block stays until a search by address meets it."""

    def __init__(self) -> None:
        self.by_identity: dict[int, Block] = {}
        self._by_start: dict[int, Block] = {}
        self._starts: list[int] = []
        self._strays: list[int] = []
        self._other_kernels_ran = False
        self._anything_written = False

    def holding(self, address: int) -> Block | None:
        with _lock:
            while position := bisect_right(self._starts, address):
                block = self._by_start[self._starts[position - 1]]
                if block.is_of(torch.UntypedStorage._new_with_weak_ptr(block.identity)):
                    return block if address < block.start + block.size else None
                del self._starts[position - 1], self._by_start[block.start]
                if self.by_identity.get(block.identity) is block:
                    del self.by_identity[block.identity]
                torch.UntypedStorage._free_weak_ref(block.identity)
        return None

    def add(self, storage: torch.UntypedStorage, to_write: bool) -> Block:
        start = storage.data_ptr()
        with _lock:
            if shared := self.holding(start):  # DLPack gives the same memory a second storage
                return shared
            first, last = (
                bisect_left(self._strays, start),
                bisect_left(self._strays, start + storage.nbytes()),
            )
            del self._strays[first:last]
            # What no operator wrote may be the result of a kernel that found it through a table of pointers.
            suspect = self._anything_written or (self._other_kernels_ran and not to_write)
            is_borrowed = hasattr(storage, "resizable") and not storage.resizable()
            block = Block(storage, made_up=first < last or suspect or is_borrowed)
            self._by_start[start] = self.by_identity[block.identity] = block
            insort(self._starts, start)
        return block

    def mark_made_up(self, address: int) -> None:
        with _lock:
            if block := self.holding(address):
                block.made_up = True
            elif not self.is_stray(address):
                insort(self._strays, address)

    def is_stray(self, address: int) -> bool:
        position = bisect_left(self._strays, address)
        return self._strays[position : position + 1] == [address]

    def catch_up(self) -> None:
        """Kernels outside torch's operators compute nothing, so all that they were given is now made up."""
        if not driver.touched_count.value:
            return
        with _lock:
            self._other_kernels_ran = True
            for address in driver.take_touched():
                if address == driver.ANYWHERE:
                    self._anything_written = True
                    for block in self._by_start.values():
                        block.made_up = True
                else:
                    self.mark_made_up(address)


blocks = _Blocks()

"""Catches work that left its result on the card and was done elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pytest_gpumatrix._emulation import Watch

if TYPE_CHECKING:
    import torch


def launches_so_far() -> int | None:
    """Of this process and its children. None where no preloaded library counts them."""
    watch = Watch.current()
    return watch.read().launches if watch else None


def verify_launches_since(before: int | None, what: str) -> None:
    __tracebackhide__ = True
    if before is not None and launches_so_far() == before:
        raise AssertionError(f"{what} launched no kernel on the GPU")


@contextmanager
def computed_on(device: torch.device, what: str) -> Iterator[None]:
    """For a step that follows others which did use the card, such as a product after quantizing."""
    __tracebackhide__ = True
    before = launches_so_far() if device.type == "cuda" else None
    yield
    verify_launches_since(before, what)

"""How much memory a card has, and how much room its multiprocessors give kernels."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from ..capability import Capability
from ..data_files import load_data


class SharedMemory(NamedTuple):
    block: int  # bytes, with the kernel's opt-in
    multiprocessor: int
    threads: int  # that share one multiprocessor


class Allowance(NamedTuple):
    """Bytes of a card's memory that no program can allocate."""

    driver: int  # once for the card
    context: int  # for each process that uses it


def sold_sizes(card: str) -> tuple[float, ...]:
    """In GiB, as printed on the box. The usual size comes first; a card without data has none."""
    return tuple(_memory_data()["gibibytes"].get(card, ()))


def total_memory(card: str | None, gibibytes: float) -> int:
    """The bytes that a card sold with this size reports."""
    with_ecc = _memory_data()["mebibytes_with_ecc"].get(card)
    if card and with_ecc and gibibytes in sold_sizes(card):
        return int(with_ecc) * 2**20
    return int(gibibytes * 2**30)


def allowance(memory: int, cc: Capability, card: str | None) -> Allowance:
    shares, context = _memory_data()["driver_share"], _memory_data()["context"]
    share = shares[max((first for first in shares if Capability.parse(first) <= cc), key=Capability.parse)]
    count, limits = card and multiprocessors(card), shared_memory(cc)
    if not count or not limits:
        return Allowance(int(memory * share), context["mebibytes_where_threads_are_unknown"] * 2**20)
    stacks = count * limits.threads * context["bytes_for_each_thread"]
    return Allowance(int(memory * share), context["mebibytes"] * 2**20 + stacks)


@cache
def shared_memory(cc: Capability) -> SharedMemory | None:
    for entry in load_data("shared_memory")["limits"]:
        if str(cc) in entry["capabilities"]:
            return SharedMemory(entry["block"] * 1024, entry["multiprocessor"] * 1024, entry["threads"])
    return None


@cache
def multiprocessors(card: str) -> int | None:
    counts = load_data("multiprocessors")["cards_by_count"]
    return next((int(count) for count, cards in counts.items() if card in cards), None)


@cache
def _memory_data() -> Any:
    return load_data("card_memory")

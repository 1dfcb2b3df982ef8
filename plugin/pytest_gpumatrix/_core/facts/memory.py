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
    blocks: int  # likewise


class Allowance(NamedTuple):
    """Bytes of a card's memory that no program can allocate."""

    driver: int  # once for the card
    context: int  # for each process that uses it


def sold_sizes(card: str) -> tuple[float, ...]:
    """In GiB, as printed on the box. The usual size comes first; a card without data has none."""
    return tuple(_memory_data()["gibibytes"].get(card, ()))


def total_memory(card: str | None, gibibytes: float) -> int:
    """The bytes that nvidia-smi shows for a card sold with this size."""
    if logged := _sizes_in_logs(card).get(f"{gibibytes:g}"):
        return logged[0] * 2**20
    corrects_errors = card in _memory_data()["error_correction"] and gibibytes in sold_sizes(card or "")
    return int(gibibytes * 2**30 * (15 / 16 if corrects_errors else 1))


def allowance(memory: int, cc: Capability, card: str | None) -> Allowance:
    driver, context = _driver_bytes(memory, cc, card), _memory_data()["context"]
    count, limits = card and multiprocessors(card), shared_memory(cc)
    if not count or not limits:
        return Allowance(driver, context["mebibytes_where_threads_are_unknown"] * 2**20)
    stacks = count * limits.threads * context["bytes_for_each_thread"]
    return Allowance(driver, context["mebibytes"] * 2**20 + stacks)


def has_memory_pools(cc: Capability) -> bool:
    """Whether `cudaMallocAsync` works."""
    return cc >= Capability.parse(_memory_data()["memory_pools_from"])


def _driver_bytes(memory: int, cc: Capability, card: str | None) -> int:
    for total, *seen_by_cuda in _sizes_in_logs(card).values():
        if seen_by_cuda and total * 2**20 == memory:
            return memory - seen_by_cuda[0] * 2**20
    shares = _memory_data()["driver_share"]
    share = shares[max((first for first in shares if Capability.parse(first) <= cc), key=Capability.parse)]
    return int(min(memory * share, _memory_data()["most_driver_mebibytes"] * 2**20))


def _sizes_in_logs(card: str | None) -> dict[str, list[int]]:
    return next((each["sizes"] for each in _memory_data()["mebibytes_in_logs"] if card in each["cards"]), {})


@cache
def shared_memory(cc: Capability) -> SharedMemory | None:
    for entry in load_data("shared_memory")["limits"]:
        if str(cc) in entry["capabilities"]:
            return SharedMemory(
                entry["block"] * 1024, entry["multiprocessor"] * 1024, entry["threads"], entry["blocks"]
            )
    return None


def variant_of(card: str, text: str) -> str:
    """`H100 PCIe` where the text names a variant that has other multiprocessors; or else the card."""
    words = load_data("multiprocessors")["variants"].get(card, ())
    return next((f"{card} {word}" for word in words if word.lower() in text.lower()), card)


@cache
def multiprocessors(card: str) -> int | None:
    counts = load_data("multiprocessors")["cards_by_count"]
    return next((int(count) for count, cards in counts.items() if card in cards), None)


@cache
def _memory_data() -> Any:
    return load_data("card_memory")

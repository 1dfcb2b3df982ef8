"""The question that an outlook answers, and its answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, get_args

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import GpuModel, Situation, all_models, sold_sizes, total_memory

from ..._compat import Needs, room_of
from ..._compat.catalogue import Build

#: Worst first.
Prospect = Literal["no", "unknown", "expected", "works"]
PROSPECTS: tuple[Prospect, ...] = get_args(Prospect)


@dataclass(frozen=True)
class Outlook:
    outlook: Prospect
    why: str  # full sentences
    instead: str = ""  # for `no`: what to use
    command: str = ""  # for `unknown`: what would settle it, on such a card with the stack installed
    is_hardware_limit: bool = False  # no version of any library would change it
    is_too_small: bool = False  # that limit is its memory
    is_slow: bool = False  # it runs, though the card has no hardware for it
    settings: tuple[str, ...] = ()  # the variables that its passes were got with, as NAME=VALUE


@dataclass(frozen=True)
class Question:
    """One stack on one card and OS."""

    needs: Needs  # with that one card
    name: str  # what the texts call the card
    torch: Build
    versions: Mapping[str, str]  # without labels such as +cu126

    @property
    def card(self) -> GpuModel:
        return self.needs.cards[0]

    @cached_property
    def situation(self) -> Situation:
        return self.needs.situation(self.card, dict(self.versions))


@cache
def least_memory(card: GpuModel) -> int | None:
    """Of its smallest size. A card whose sizes are not known is taken for the smallest of its capability."""
    sizes = sold_sizes(card.name)
    return total_memory(card.name, min(sizes)) if sizes else _least_of(card.cc)


@cache
def room_for_a_run(card: GpuModel) -> int:
    """Its least memory, less what the driver and the CUDA context take."""
    return room_of(least_memory(card) or 0, card.cc, card.name)


@cache
def _least_of(cc: Capability) -> int | None:
    sizes = [size for card in all_models() if card.cc == cc for size in sold_sizes(card.name)]
    return total_memory(None, min(sizes)) if sizes else None

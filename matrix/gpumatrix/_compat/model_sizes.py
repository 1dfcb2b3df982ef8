"""The largest common model that a card can hold, from the simulations of `python -m tools.model_sizes`."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import GpuModel, allowance, processor_of, total_memory

MODEL_SIZES_FILE = Path(__file__).parent / "data" / "model_sizes.json"
_ROOMY = 0.95


@dataclass(frozen=True)
class LargestModel:
    name: str | None  # None where not even `smallest` fits
    is_tight: bool
    smallest: str
    is_largest_tried: bool
    options: tuple[str, ...]  # of `gpumatrix fit`; batch 1 and LoRA's rank 16 are its defaults
    seq: int
    packages: dict[str, str]


def is_tight(peak_memory: int, memory: int) -> bool:
    return peak_memory > _ROOMY * memory


def room_of(memory: int, cc: Capability, card: str | None) -> int:
    """The card's memory, less what the driver and the CUDA context take."""
    return memory - sum(allowance(memory, cc, card))


def largest_model(card: GpuModel, gibibytes: float, feature: str) -> LargestModel | None:
    """None where no model was seen to run with that feature on the card's capability."""
    simulated = _table()["capabilities"].get(str(card.cc)) if processor_of(card) == "x86_64" else None
    if not simulated or not (needs := simulated["needs"].get(feature)):
        return None
    asked, memory = _table()["features"][feature], total_memory(card.name, gibibytes)
    room = room_of(memory, card.cc, card.name)
    name = next((name for name in reversed(needs) if needs[name]["room"] <= room), None)
    tight = name is not None and is_tight(memory - room + needs[name]["peak"], memory)
    first, last = asked["models"][0], asked["models"][-1]
    return LargestModel(
        name, tight, first, name == last, tuple(asked["options"]), asked["seq"], simulated["packages"]
    )


@cache
def _table() -> Any:
    return json.loads(MODEL_SIZES_FILE.read_bytes())

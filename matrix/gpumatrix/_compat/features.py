"""What a card cannot do whatever is installed, and what to use instead."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pytest_gpumatrix._core import FEATURE_FLOORS, unknown
from pytest_gpumatrix._core.facts import Condition, libraries

from .needs import Needs
from .parts import LackingPart

_DATA = json.loads((Path(__file__).parent / "data" / "features.json").read_text(encoding="utf-8"))
FEATURES = (*_DATA["packages"], *FEATURE_FLOORS)
_CONDITIONS = [Condition.parse(entry.get("when") or entry["unless"]) for entry in _DATA["limits"]]
_SHORT_NAMES = {"qlora": "qlora-training", "4bit": "4bit-inference", "bfloat16": "bf16", "float16": "fp16"}


@dataclass(frozen=True)
class Limit:
    features: tuple[str, ...]
    cards: tuple[str, ...]
    rules_out: bool  # false: it may work, with this drawback
    why: str
    instead: str
    source: str
    slow: bool = False  # the card has no hardware for it, and gets by without


def parse_feature(text: str) -> str:
    word = text.strip().lower().replace("_", "-").replace(".", "-")
    spellings = {name.replace("_", "-"): name for name in FEATURES} | _SHORT_NAMES
    if word not in spellings:
        raise ValueError(unknown("feature", text, FEATURES))
    return spellings[word]


def packages_for(features: Iterable[str]) -> set[str]:
    return {package for feature in features for package in _DATA["packages"].get(feature, ())}


def hardware_limits(needs: Needs) -> tuple[Limit, ...]:
    return _hardware_limits(Needs(needs.cards, needs.os, prefetch=needs.prefetch))


@lru_cache(maxsize=4096)
def _hardware_limits(needs: Needs) -> tuple[Limit, ...]:
    limits = []
    for entry, condition in zip(_DATA["limits"], _CONDITIONS, strict=True):
        cards = [c.name for c in needs.cards if condition.holds(needs.situation(c, {})) == ("when" in entry)]
        if cards:
            words = entry["why"], entry["instead"], entry["source"], entry.get("slow", False)
            limits.append(Limit(tuple(entry["features"]), tuple(cards), entry["rules_out"], *words))
    return tuple(limits)


def without_part(part: LackingPart) -> Limit:
    library, floor = part.library, part.fit.floor
    return Limit(
        library.serves or (library.name,),
        (part.card.name,),
        rules_out=True,
        why=f"this torch brings {part.release}, and {part.fit.why}",
        instead=(floor and floor.instead) or library.instead or "another build of torch, or the CPU for that",
        source=floor.source if floor else part.fit.source,
    )


def without_library(name: str, needs: Needs) -> Limit:
    return Limit(
        tuple(feature for feature, packages in _DATA["packages"].items() if name in packages) or (name,),
        tuple(card.name for card in needs.cards),
        rules_out=True,
        why=f"no release of {name} has both kernels and no known issue here",
        instead=libraries()[name].instead,
        source="The kernel catalogue and the known issues",
    )

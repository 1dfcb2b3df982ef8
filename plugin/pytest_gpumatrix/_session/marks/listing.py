"""What was collected and where each test is to run, in a form that can go to another process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from ..._core.records import Check, Cleaner
from ..session_info import SessionInfo
from .demands import Demands
from .placement import Placement, Skip, place

_DESELECTED = Skip("deselected", "deselected")
_ONE_MODEL = Skip(
    "deselected", "ran on another card of this machine; --gpumatrix-isolate runs it on each model"
)


@dataclass(frozen=True)
class Entry:
    key: str  # unique, which a node id is not: a file may be named twice, or lie outside the root
    nodeid: str
    location: tuple[str, int | None, str]
    check: Check
    runs: tuple[Placement, ...]  # each is reported by pytest
    aside: tuple[Placement, ...]  # skips on other card models, which only the record shows


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    places: Sequence[Path] = ()  # the files and folders of the whole suite, where a record is written
    whole_files: set[Path] = field(default_factory=set)  # those of which every test is listed
    left_alone: list[str] = field(default_factory=list)  # names in use that are the project's own

    @property
    def asks_for_gpu(self) -> bool:
        return any(entry.check.gpu and any(map(_needed_probe, entry.runs)) for entry in self.entries)


def _needed_probe(placement: Placement) -> bool:
    return bool(placement.cards) or (placement.skip is not None and placement.skip.cause == "no-gpu")


def check_id(item: pytest.Item, info: SessionInfo) -> str:
    """The node id from the project's root, without the `@group` that xdist may add."""
    plain = f"{item.parent.nodeid}::{item.name}" if item.parent else item.nodeid
    nodeid = plain if item.nodeid.startswith(plain + "@") else item.nodeid
    if info.root != info.config.rootpath and info.root in item.path.parents:
        return "::".join([item.path.relative_to(info.root).as_posix(), *nodeid.split("::", 1)[1:]])
    # pytest gives no path to a file that was named from outside its root.
    return item.path.name + nodeid if nodeid.startswith("::") else nodeid


def list_entries(
    demands: Mapping[pytest.Item, Demands], selected: Sequence[pytest.Item], info: SessionInfo
) -> dict[pytest.Item, Entry]:
    chosen, done = set(selected), set(info.context.done)
    cleaner = Cleaner(info.root) if done else None
    placed: dict[int, list[Placement]] = {}
    entries = {}
    seen: Counter[str] = Counter()
    for item, wanted in demands.items():
        check = Check(
            check_id(item, info),
            wanted.feature,
            wanted.gpu,
            wanted.kernels,
            wanted.needs,
            expects=wanted.expects,
        )
        placements = placed.get(id(wanted)) or placed.setdefault(id(wanted), place(wanted, info))
        if cleaner:
            recorded = cleaner.check_id(check.id)
            placements = [p for p in placements if (recorded, _card_name(p, info)) not in done]
            if not wanted.gpu and any((recorded, card.name) in done for card in info.machine.gpus):
                placements = []  # it was seen using that card
        if item in chosen and (wanted.gpu or not info.context.only_gpu):
            runs = [p for p in placements if p.skip is None] or placements[:1]
            runs = runs if info.isolated else runs[:1]
            aside = [replace(p, skip=p.skip or _ONE_MODEL) for p in placements if p not in runs]
        else:
            runs, aside = [], [p if _is_inapplicable(p) else replace(p, skip=_DESELECTED) for p in placements]
        name = f"{item.path.name}:{item.nodeid}"
        seen[name] += 1
        entries[item] = Entry(
            f"{seen[name]}:{name}", item.nodeid, item.location, check, tuple(runs), tuple(aside)
        )
    return entries


def _is_inapplicable(placement: Placement) -> bool:
    return placement.skip is not None and placement.skip.cause == "inapplicable"


def _card_name(placement: Placement, info: SessionInfo) -> str:
    return "" if placement.card is None else info.machine.gpus[placement.card].name

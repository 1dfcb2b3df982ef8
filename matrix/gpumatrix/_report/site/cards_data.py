"""The page's data for a card's answer: what to install, and what to expect of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import Any

from pytest_gpumatrix._core import CAPABILITIES
from pytest_gpumatrix._core.facts import OSES, GpuModel, all_models, processor_of

from ..._answers.advise import drawbacks, for_older_drivers, how_sizes_are_known, recommend
from ..._compat import Limit, Needs, hardware_limits, needs_for
from ..._table import (
    FEATURE_WORDS,
    CheckedStack,
    Column,
    checked_stack,
    in_words,
    largest_models,
    outlook_key,
)
from ..content import Content
from ..details import to_json
from .index_data import oses_of
from .numbering import Numbering

#: The page puts the name in, so that cards which are alike share one answer.
_CARD = "{card}"


def cards_part(content: Content) -> str:
    in_table = {target.os for target in content.table.targets}
    oses = [
        os
        for os in oses_of(content)
        if os in OSES and os != "macos" and (content.experience or os in in_table)
    ]
    guide = _Guide(content)
    answers: dict[Hashable, int] = {}
    stacks: dict[Hashable, dict[str, CheckedStack | None]] = {}
    cards, models = {}, {}
    for name, card in _cards(content):
        key = outlook_key(content.experience, card)
        if key not in answers:
            stacks[key] = {os: guide.checked(card, os) for os in oses}
            own = {os: guide.shared[guide.answer(card, os, stack)] for os, stack in stacks[key].items()}
            answers[key] = guide.shared[own]
        cards[name] = answers[key]
        models[name] = guide.shared[{os: guide.models(card, stack) for os, stack in stacks[key].items()}]
    return to_json({"cards": cards, "models": models, "shared": guide.shared.values})


def _cards(content: Content) -> Iterator[tuple[str, GpuModel]]:
    """By the names of the card search, where a capability stands for any card of it.

    A Jetson seldom has a column, and gets its advice along with its architecture.
    """
    in_table = {target.cc for target in content.table.targets if target.cc}
    arches = {cc.arch for cc in in_table}
    capabilities = in_table | {cc for cc in CAPABILITIES if cc.is_tegra and cc.arch in arches}
    for cc in sorted(capabilities):
        yield str(cc), GpuModel(f"{cc.arch.title()} {cc}", cc)
    yield from ((card.name, card) for card in all_models() if card.cc in capabilities)


class _Guide:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._older: dict[Hashable, int] = {}
        self.shared = Numbering()

    def checked(self, card: GpuModel, os: str) -> CheckedStack | None:
        experience = self._content.experience
        return checked_stack(experience, needs_for([card], os), _CARD) if experience else None

    def models(self, card: GpuModel, checked: CheckedStack | None) -> int | None:
        """Cards that share an answer may differ in size."""
        found = list(largest_models([card], checked.features)) if checked else []
        if not found:
            return None
        rows = [[each.gibibytes, each.feature, each.words] for each in found]
        options = {each.feature: each.options for each in found}
        return self.shared[{"rows": rows, "basis": self.shared[[how_sizes_are_known(found), options]]}]

    def answer(self, card: GpuModel, os: str, checked: CheckedStack | None) -> dict[str, Any]:
        experience, shared = self._content.experience, self.shared
        needs, newest = needs_for([card], os), _newest(_any_like(card), os)
        cuda = checked.cuda if checked else newest["cuda"]
        alike = _any_like(card), os, checked and checked.install
        if alike not in self._older:
            lines = for_older_drivers(experience, needs, cuda) if cuda else ()
            self._older[alike] = shared[[vars(each) | {"notes": _notes(each.notes, card)} for each in lines]]
        return {
            "checked": checked and shared[_checked(checked, needs, shared)],
            "stack": checked and _stack_with(checked, needs, self._content),
            "newest": shared[newest],
            "older": self._older[alike],
            "isArm": needs.processor == "aarch64",
        }


def _checked(stack: CheckedStack, needs: Needs, shared: Numbering) -> dict[str, Any]:
    return {
        "line": stack.install,
        "settings": stack.settings,
        "notes": shared[_notes(stack.notes, needs.cards[0])],
        "features": [shared[vars(stack.features[name])] for name in FEATURE_WORDS],
        "drawbacks": shared[list(map(_limit, drawbacks(stack, needs)))],
    }


def _stack_with(checked: CheckedStack, needs: Needs, content: Content) -> str | None:
    """The label of the stack that had the checked versions, so that the results below the line are its."""

    def had_them(column: Column) -> bool:
        packages = column.stack.packages
        versions = {
            name: each.version.partition("+")[0] for name, each in packages.items() if not each.source
        }
        return all(versions.get(name) == own.partition("+")[0] for name, own in checked.packages.items())

    def nearness(column: Column) -> tuple[bool, bool]:
        return column.target.cc == needs.cards[0].cc, column.target.os == needs.os

    columns = (column for column in content.table.columns.values() if column.runs and had_them(column))
    nearest = max(columns, key=nearness, default=None)
    return nearest.stack.name if nearest else None


def _any_like(card: GpuModel) -> GpuModel:
    """The newest line does not go by memory, so one card stands for all with its limits."""
    return _first_alike().get(_kind(card), card)


@cache
def _first_alike() -> dict[Hashable, GpuModel]:
    return {_kind(card): card for card in reversed(list(all_models()))}


def _kind(card: GpuModel) -> Hashable:
    limits = tuple(limit.features for limit in hardware_limits(needs_for([card], "linux")))
    return card.cc, processor_of(card), limits


@cache
def _newest(card: GpuModel, os: str) -> dict[str, Any]:
    advice = recommend(card, os)
    return {
        "line": advice.install,
        "cuda": advice.cuda,
        "problem": advice.problem.replace(card.name, _CARD),
        "notes": _notes(advice.notes, card),
        "evidence": advice.evidence,
        "limits": list(map(_limit, advice.limits)),
    }


def _notes(notes: Iterable[str], card: GpuModel) -> list[str]:
    """A hint at a flag of `gpumatrix advise` means nothing on a page."""
    return [note.partition("; --")[0].replace(card.name, _CARD) for note in notes]


def _limit(limit: Limit) -> list[str]:
    return [in_words(limit.features), limit.why, limit.instead]

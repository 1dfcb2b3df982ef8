"""The page's data for a card's answer: what to install, and what to expect of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import Any

from pytest_gpumatrix._core.facts import OSES, GpuModel, all_models, processor_of

from ..._answers.advise import recommend
from ..._compat import Limit, hardware_limits, needs_for
from ..._table import FEATURE_WORDS, CheckedStack, checked_stack, outlook_key
from ..content import Content
from ..details import to_json
from .index_data import oses_of
from .numbering import Numbering

#: The page puts the name in, so that cards which are alike share one answer.
_CARD = "{card}"


def cards_part(content: Content) -> str:
    experience, shared = content.experience, Numbering()
    in_table = {target.os for target in content.table.targets}
    oses = [os for os in oses_of(content) if os in OSES and os != "macos" and (experience or os in in_table)]
    answers: dict[Hashable, int] = {}
    cards = {}
    for name, card in _cards(content):
        key = outlook_key(experience, card)
        if key not in answers:
            answers[key] = shared[{os: shared[_answer(content, card, os, shared)] for os in oses}]
        cards[name] = answers[key]
    return to_json({"cards": cards, "shared": shared.values})


def _cards(content: Content) -> Iterator[tuple[str, GpuModel]]:
    """By the names of the card search, where a capability stands for any card of it."""
    capabilities = sorted({target.cc for target in content.table.targets if target.cc})
    for cc in capabilities:
        yield str(cc), GpuModel(f"{cc.arch.title()} {cc}", cc)
    yield from ((card.name, card) for card in all_models() if card.cc in capabilities)


def _answer(content: Content, card: GpuModel, os: str, shared: Numbering) -> dict[str, Any]:
    needs = needs_for([card], os)
    checked = checked_stack(content.experience, needs, _CARD) if content.experience else None
    drawbacks = [limit for limit in hardware_limits(needs) if not limit.rules_out]
    return {
        "checked": checked and shared[_checked(checked, card, drawbacks, shared)],
        "newest": shared[_newest(_any_like(card), os)],
        "isArm": needs.processor == "aarch64",
    }


def _checked(
    stack: CheckedStack, card: GpuModel, drawbacks: list[Limit], shared: Numbering
) -> dict[str, Any]:
    possible = {name for name, found in stack.features.items() if found.outlook != "no"}
    return {
        "line": stack.install,
        "settings": stack.settings,
        "notes": shared[_notes(stack.notes, card)],
        "features": [shared[vars(stack.features[name])] for name in FEATURE_WORDS],
        "drawbacks": shared[[_limit(limit) for limit in drawbacks if possible.intersection(limit.features)]],
    }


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
        "problem": advice.problem.replace(card.name, _CARD),
        "notes": _notes(advice.notes, card),
        "evidence": advice.evidence,
        "limits": list(map(_limit, advice.limits)),
    }


def _notes(notes: Iterable[str], card: GpuModel) -> list[str]:
    """A hint at a flag of `gpumatrix advise` means nothing on a page."""
    return [note.partition("; --")[0].replace(card.name, _CARD) for note in notes]


def _limit(limit: Limit) -> list[str]:
    names = [FEATURE_WORDS[name] for name in limit.features if name in FEATURE_WORDS] or limit.features
    return [", ".join(names), limit.why, limit.instead]

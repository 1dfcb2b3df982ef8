"""Decides, for each card model, whether a test runs there and on which cards."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from ..._core.facts import Condition, Situation, Unmet
from ..._core.hardware import Card, this_os
from ..._core.records import SkipCause
from ..session_info import SessionInfo
from .demands import Demands
from .expectation import Expectation


@dataclass(frozen=True)
class Skip:
    cause: SkipCause
    reason: str
    lacks: str = ""  # the missing hardware, for the summary


@dataclass(frozen=True)
class Placement:
    cards: tuple[int, ...] = ()  # positions in `machine.gpus`; the result belongs to the first
    skip: Skip | None = None

    @property
    def card(self) -> int | None:
        return self.cards[0] if self.cards else None


def place(demands: Demands, info: SessionInfo) -> list[Placement]:
    """One placement for each card model, or a single one without a card."""
    unmet = _unmet(demands.conditions, info, None)
    wrong_os = next((_skip("inapplicable", need) for need in unmet if need.key == "os"), None)
    if not demands.gpu or (wrong_os and not info.recording):
        return [Placement(skip=wrong_os)]
    machine = info.machine
    if not machine.gpus:
        needs = [need.needed for need in unmet if need.key != "packages"]
        needs += [f"{demands.count} GPUs"] * (demands.count > 1)
        lack = Unmet("gpu", " and ".join(needs) or "an NVIDIA GPU", machine.hardware)
        return [Placement(skip=wrong_os or _skip("no-gpu", lack))]
    obstacles = [_obstacle(demands, info, card) for card in machine.gpus]
    fitting = [position for position, obstacle in enumerate(obstacles) if obstacle is None]
    placements = []
    for first in machine.models:
        model = machine.gpus[first].model
        own_first = sorted(fitting, key=lambda position: machine.gpus[position].model != model)
        cards = tuple(own_first[: demands.count])
        if not cards or machine.gpus[cards[0]].model != model:
            placements.append(Placement((first,), obstacles[first]))
        elif len(cards) < demands.count:
            lack = Unmet("count", f"{demands.count} GPUs", f"{len(cards)} fitting")
            placements.append(Placement((first,), _skip("inapplicable", lack)))
        else:
            placements.append(Placement(cards))
    return placements


def expectations(demands: Demands, info: SessionInfo, placement: Placement) -> list[Expectation]:
    """The known issues that hold. A test that asked for no card is judged by the first that it sees."""
    holding = []
    for condition, expectation in demands.known_issues:
        card = None
        if condition.is_about_a_card:
            seen = placement.cards or info.pinned or range(len(info.machine.gpus))
            if len(seen) < condition.count:
                continue
            card = info.machine.gpus[seen[0]]
        if not _unmet([condition], info, card):
            builds = info.packages(_package_names([condition])).values()
            holding.append(replace(expectation, on_checkout=any(build.source for build in builds)))
    return holding


def as_seen(card: Card, info: SessionInfo) -> Card:
    profile = info.profile
    if profile is None:
        return card
    return Card(
        profile.card or card.name,
        profile.cc or card.cc,
        min(profile.memory or card.memory, card.memory),
        card.prefetch and profile.prefetch,
    )


def _obstacle(demands: Demands, info: SessionInfo, card: Card) -> Skip | None:
    """What cannot be changed comes first: a check for another target is no matter of a missing package."""
    profile = info.profile
    if profile and profile.cc and profile.cc > card.cc:
        return Skip("emulation", f"{card.name} is older than the profile {profile.name}")
    unmet = _unmet(demands.conditions, info, card)
    for need in unmet:
        if not need.floor and need.key not in ("memory", "packages"):
            return _skip("inapplicable", need)
    if unmet:
        need = max(unmet, key=lambda need: need.floor)
        return _skip("floor" if need.floor else "other", need)
    if demands.managed_memory and info.forbids_managed_memory:
        return Skip("other", "allocates CUDA managed memory, which GPUMATRIX_NO_MANAGED_MEMORY forbids")
    return None


def _unmet(conditions: Iterable[Condition], info: SessionInfo, card: Card | None) -> list[Unmet]:
    names = _package_names(conditions)
    versions = {name: package.version for name, package in info.packages(names).items()} if names else {}
    situation = Situation(this_os(), packages=versions)
    if card:
        seen = as_seen(card, info)
        name = f"{card.name} as {info.profile.name}" if info.profile else card.name
        situation = replace(situation, cc=seen.cc, card=name, memory=seen.memory, prefetch=seen.prefetch)
    return [need for condition in conditions for need in condition.unmet(situation)]


def _package_names(conditions: Iterable[Condition]) -> list[str]:
    return [canonicalize_name(package.name) for condition in conditions for package in condition.packages]


def _skip(cause: SkipCause, need: Unmet) -> Skip:
    lacks = "" if need.key == "packages" else need.needed
    return Skip(cause, f"needs {need.needed}; found {need.found}", lacks)

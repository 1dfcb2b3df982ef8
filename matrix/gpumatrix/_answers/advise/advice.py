"""Turns a choice of versions into advice: the line to paste, what it rests on, and its limits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.version import Version

from pytest_gpumatrix._core.facts import GpuModel, driver_floor, first_server_cuda, last_driver, toolkit_range

from ..._binaries import has_gpu_job
from ..._compat import (
    Choice,
    Limit,
    Needs,
    choose,
    hardware_limits,
    indexes_of,
    install_line,
    lacking_parts,
    packages_for,
    runs_on,
    torch_builds,
    wanted_libraries,
    without_library,
    without_part,
)
from ..._compat.catalogue import builds, find_build
from ..._table import CheckedStack
from .notes import notes
from .older_drivers import ForOlderDriver

_HOLDS: dict[str, str] = {
    "native": "native kernels",
    "jit": "PTX, compiled at first use,",
    "partly": "kernels, in most of its fatbins,",
}


@dataclass(frozen=True)
class Advice:
    needs: Needs
    packages: dict[str, str] = field(default_factory=dict)  # the whole stack; empty where there is none
    changes: dict[str, str] = field(default_factory=dict)  # what `install` installs
    install: str | None = None  # None where there is no stack, or nothing to change
    cuda: str | None = None
    problem: str = ""  # why there is no stack
    split: tuple[Advice, ...] = ()  # a stack for each group of cards, where none serves them all
    evidence: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    notes: tuple[str, ...] = ()
    checked: CheckedStack | None = None  # the versions that ran, beside these newest ones
    older_drivers: tuple[ForOlderDriver, ...] = ()

    @property
    def indexes(self) -> list[str]:
        return indexes_of(self.changes)


def advise(needs: Needs) -> Advice:
    limits = (*dropped_by_driver(needs), *hardware_limits(needs))
    choice = _serving_all(needs)
    if choice is None and len(needs.cards) > 1:
        return _split(needs)
    if choice is None:
        return Advice(needs, problem=_card_problem(needs.cards[0], needs) or _why_none(needs), limits=limits)
    for name in _given_up(needs, choice):
        lost = without_library(name, needs)
        limits = (lost, *(limit for limit in limits if not {*limit.features} <= {*lost.features}))
    for lost in map(without_part, lacking_parts(choice.torch, needs)):
        alike = (limit for limit in limits if limit.rules_out and lost.cards[0] in limit.cards)
        known = {feature for limit in alike for feature in limit.features}
        if features := tuple(feature for feature in lost.features if feature not in known):
            limits = (*limits, replace(lost, features=features))
    changes = {name: choice.packages[name] for name in choice.changes}
    return Advice(
        needs,
        packages=choice.packages,
        changes=changes,
        install=install_line(changes, needs.os, needs.environment) if changes else None,
        cuda=choice.cuda,
        evidence=tuple(_evidence(needs, choice)),
        limits=limits,
        notes=notes(needs, choice),
    )


def from_pypi_alone(advice: Advice) -> Advice | None:
    """For those who cannot reach PyTorch's index, or want a wheel that was scanned."""
    if not advice.indexes or advice.needs.environment:
        return None
    other = advise(replace(advice.needs, pypi_only=True))
    return other if other.cuda and other.needs.is_known_to(other.cuda) else None


def _serving_all(needs: Needs) -> Choice | None:
    """None also where one card's company would cost another a library that it can have alone."""
    choice = None if any(_card_problem(card, needs) for card in needs.cards) else choose(needs)
    if choice is None or len(needs.cards) == 1:
        return choice
    missed = {
        name
        for name in _given_up(needs, choice)
        if not needs.features or name in packages_for(needs.features)
    }
    alone = (choose(replace(needs, cards=(card,))) for card in needs.cards)
    return None if missed and any(other and missed & other.packages.keys() for other in alone) else choice


def _given_up(needs: Needs, choice: Choice) -> list[str]:
    return [name for name in wanted_libraries(needs) if name not in choice.packages]


def _card_problem(card: GpuModel, needs: Needs) -> str:
    if card.cc.is_tegra:
        return ""  # its driver comes with JetPack
    if needs.driver and driver_floor(None, cards=[card.cc]).met_by(needs.driver) is False:
        floor = driver_floor(_cuda_to_serve(replace(needs, cards=(card,))), needs.os, [card.cc])
        return f"driver {needs.driver} predates {card.name}: install {floor}"
    return ""


def _cuda_to_serve(needs: Needs) -> str | None:
    """That of the stack that a newer driver would allow in the environment, so that one update does."""
    environment = needs.environment
    if environment is None:
        return None
    choice = choose(replace(needs, driver=None, environment=replace(environment, driver=None)))
    return choice.cuda if choice else None


def dropped_by_driver(needs: Needs) -> Iterator[Limit]:
    for card in needs.cards:
        if (last := last_driver(card.cc)) and needs.driver and needs.driver.major > last:
            why = f"driver {needs.driver} has dropped the card, so no stack runs until you go back"
            yield Limit(("cuda-kernels",), (card.name,), True, why, f"branch {last}", "The toolkit data")


def _why_none(needs: Needs) -> str:
    """Names the one demand without which there would be a stack."""
    card = needs.cards[0]
    toolkits = toolkit_range(card.cc)
    if needs.processor == "aarch64" and needs.os == "windows":
        return f"{card.name} comes with an Arm processor, for which torch has CUDA on Linux alone"
    if card.cc.is_tegra and not choose(replace(needs, python=None)):
        first = first_server_cuda(card.cc)
        return (
            f"{card.name} takes NVIDIA's own torch builds for its JetPack release, which the catalogue lacks"
            + (f". From CUDA {first} on, the usual builds for Linux on Arm serve it" if first else "")
        )
    if needs.driver and (other := choose(replace(needs, driver=None))):
        upto = f", up to branch {last}" if (last := last_driver(card.cc)) else ""
        floor = needs.driver_floor(other.cuda)
        return f"driver {needs.driver} is too old for every build for {card.name}: install {floor}{upto}"
    if needs.glibc and choose(replace(needs, glibc=None)):
        return (
            f"glibc {needs.glibc} is too old for every build for {card.name}: use a newer OS or a container"
        )
    if needs.python and (fitting := torch_builds(replace(needs, python=None))):
        pythons = fitting[0].pythons
        return f"no build for {card.name} has Python {needs.python}: use Python {pythons[0]} to {pythons[-1]}"
    oldest = builds("torch")[0].version
    platform = needs.os + (" on Arm" if needs.processor == "aarch64" else "")
    with_toolkit = f" with CUDA {toolkits.last or toolkits.first}" if toolkits else ""
    return (
        f"no torch since {oldest} for {platform} holds kernels for {card.name} (capability {card.cc}): "
        f"build torch or llama.cpp from source{with_toolkit}"
    )


def _split(needs: Needs) -> Advice:
    """The newest cards form a group for as long as one stack serves them."""
    last = min(filter(None, (last_driver(card.cc) for card in needs.cards)), default=None)
    if last and needs.driver is None:
        needs = replace(needs, driver=Version(str(last)))  # environments share the machine's one driver
    groups: list[list[GpuModel]] = []
    for card in sorted(needs.cards, key=lambda card: card.cc, reverse=True):
        for group in groups:
            if _serving_all(replace(needs, cards=(*group, card))):
                group.append(card)
                break
        else:
            groups.append([card])
    # A second environment is a new one, so only the first group changes the given interpreter.
    parts = [
        advise(replace(needs, cards=tuple(group), environment=None if position else needs.environment))
        for position, group in enumerate(groups)
    ]
    served = [part for part in parts if part.packages]
    reasons = [f"{part.needs.cards[0].name} has no stack at all" for part in parts if not part.packages]
    reasons += [
        f"{part.needs.cards[-1].name} forces a split: no one stack has kernels for both it and "
        f"{served[0].needs.cards[0].name}"
        for part in served[1:]
    ]
    problem = f"{'; '.join(reasons)}. Give each environment its own cards with CUDA_VISIBLE_DEVICES"
    if last:
        problem += f". They share one driver, which can be branch {last} at most"
    return Advice(needs, problem=problem, split=tuple(parts))


def _evidence(needs: Needs, choice: Choice) -> Iterator[str]:
    for name in filter(has_gpu_job, ("torch", *wanted_libraries(needs))):
        if (version := choice.packages.get(name)) is None:
            continue
        build = (
            choice.torch
            if name == "torch"
            else find_build(name, version, needs.os, choice.cuda, needs.processor)
        )
        for cc, card in sorted({card.cc: card for card in needs.cards}.items()):
            environment = needs.environment
            if environment and name not in choice.changes and environment.cuda == choice.cuda:
                fit = environment.fit(name, cc, card.name)
            elif build:
                fit = runs_on(build, needs.host(card, choice.cuda))
            else:
                continue
            yield f"inspected: {name} {version} holds {_HOLDS[fit.runs]} for {cc} ({fit.source})"
    yield "reported: none of the known issues holds for these versions" + (
        " in the wanted features" if needs.features else ""
    )

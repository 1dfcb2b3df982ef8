"""The question that `advise` answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from packaging.version import Version

from pytest_gpumatrix._core import can_prefetch
from pytest_gpumatrix._core.facts import (
    DriverFloor,
    GpuModel,
    Situation,
    driver_floor,
    driver_of_cuda,
    libraries,
    parse_version,
    processor_of,
    reported_driver,
    toolkit_range,
)
from pytest_gpumatrix._core.hardware import Machine

from .fit import Host

if TYPE_CHECKING:
    from .environment import Environment

ADVISED_LIBRARIES = tuple(name for name, library in libraries().items() if library.advised)


@dataclass(frozen=True)
class Needs:
    """Whatever is None rules nothing out."""

    cards: tuple[GpuModel, ...]
    os: str = "linux"  # linux, windows or wsl
    driver: Version | None = None
    python: str | None = None  # 3.11 or 3.11.7
    glibc: str | None = None
    processor: str = "x86_64"
    features: tuple[str, ...] = ()  # none: all that the card can do
    libraries: tuple[str, ...] = ADVISED_LIBRARIES  # beside torch, for a new environment
    environment: Environment | None = None  # what is there already, to be changed as little as can be
    prefetch: bool | None = None  # the driver's own answer, where it was asked
    pypi_only: bool = False

    @property
    def platform(self) -> str:
        """The OS whose wheels it takes."""
        return "linux" if self.os == "wsl" else self.os

    @property
    def installed(self) -> dict[str, str]:
        return self.environment.versions if self.environment else {}

    def situation(self, card: GpuModel, packages: dict[str, str]) -> Situation:
        prefetch = can_prefetch(card.cc, self.os) if self.prefetch is None else self.prefetch
        return Situation(self.os, card.cc, card.name, prefetch=prefetch, packages=packages)

    def host(self, card: GpuModel, torch_cuda: str | None = None) -> Host:
        return Host(card.cc, self.os, self.driver, torch_cuda, self.processor, card.name)

    def driver_floor(self, cuda: str | None) -> DriverFloor:
        return driver_floor(cuda, self.os, (card.cc for card in self.cards))

    def driver_runs(self, cuda: str) -> bool:
        return self.driver is None or driver_floor(cuda, self.os).met_by(self.driver) is not False

    def is_known_to(self, cuda: str) -> bool:
        """Whether that CUDA release is new enough to compile for all the cards."""
        spans = filter(None, (toolkit_range(card.cc) for card in self.cards))
        return all(span.first <= Version(cuda) for span in spans)

    def glibc_runs(self, needed: str | None) -> bool:
        return not (self.glibc and needed) or Version(self.glibc) >= Version(needed or "0")


def driver_of(machine: Machine) -> Version | None:
    """Its release, or else the branch that its CUDA version belongs to.

    The CUDA version outranks a release that contradicts it, as with NVIDIA's forward-compatibility package.
    """
    release, cuda = reported_driver(machine.driver.version), parse_version(machine.driver.cuda or "")
    if cuda is None or cuda.major < 1:
        return release
    own, following = (driver_floor(f"{cuda.major + step}", machine.os) for step in (0, 1))
    if release and own.met_by(release) is not False and not (following and following.met_by(release)):
        return release
    return driver_of_cuda(cuda, machine.os)


def needs_for(cards: Iterable[GpuModel], os: str) -> Needs:
    """For cards that are named, on the processor that they come with."""
    distinct = tuple(dict.fromkeys(cards))
    return Needs(distinct, os, processor="aarch64" if "aarch64" in map(processor_of, distinct) else "x86_64")


def needs_of(machine: Machine, environment: Environment | None = None) -> Needs:
    cards = [machine.gpus[position] for position in machine.models]
    return Needs(
        tuple(GpuModel(card.name, card.cc) for card in cards),
        machine.os,
        driver_of(machine),
        environment.interpreter.version if environment else None,
        machine.glibc,
        machine.processor,
        environment=environment,
        prefetch=all(card.prefetch for card in cards),
    )

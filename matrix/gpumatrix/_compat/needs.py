"""The question that `advise` answers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from packaging.version import Version

from pytest_gpumatrix._core import Capability, can_prefetch
from pytest_gpumatrix._core.facts import (
    RELEASES,
    GpuModel,
    Situation,
    libraries,
    minimum_driver,
    parse_version,
    toolkit_range,
)
from pytest_gpumatrix._core.hardware import Machine

from .fit import Host

if TYPE_CHECKING:
    from .environment import Environment

LIBRARIES = tuple(name for name, library in libraries().items() if library.advised)
_BEFORE_CUDA_11 = Version("440")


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
    libraries: tuple[str, ...] = LIBRARIES  # beside torch, for a new environment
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

    def driver_runs(self, cuda: str) -> bool:
        needed = minimum_driver(Version(cuda), self.os)
        return self.driver is None or needed is None or _at_least(self.driver, needed)

    def glibc_runs(self, needed: str | None) -> bool:
        return not (self.glibc and needed) or Version(self.glibc) >= Version(needed or "0")


def parse_driver(text: str) -> Version:
    if not re.fullmatch(r"r?[1-9]\d\d(\.\d{1,4}){0,2}", text.strip(), re.IGNORECASE):
        raise ValueError(f"{text!r} is not a driver's version such as 550 or 550.54.14; nvidia-smi prints it")
    return Version(text.strip().lstrip("rR"))


def driver_of(machine: Machine) -> Version | None:
    """Its release, or else the branch that its CUDA version belongs to."""
    if machine.driver.version and (release := parse_version(machine.driver.version)):
        return release
    cuda = parse_version(machine.driver.cuda or "")
    if cuda is None or cuda.major < 1:
        return None
    branches = [release.driver for release in RELEASES if release.cuda <= cuda]
    return Version(str(branches[-1])) if branches else minimum_driver(cuda, machine.os) or _BEFORE_CUDA_11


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


def first_driver(cc: Capability) -> int:
    """The oldest driver branch that knows the card; 0 for cards older than the known branches."""
    toolkits = toolkit_range(cc)
    if toolkits is None or toolkits.first < RELEASES[0].cuda:
        return 0
    return max(release.driver for release in RELEASES if release.cuda <= toolkits.first)


def _at_least(driver: Version, needed: Version) -> bool:
    """A bare branch such as 525 stands for its newest release."""
    return driver.release >= needed.release[: len(driver.release)]

"""Is this driver new enough? For a CUDA release, a card or a PTX version, and past the data: not known."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from packaging.version import Version

from ..capability import Capability
from ..data_files import load_data
from .toolkits import RELEASES, toolkit_range
from .versions import parse_version

_MINIMUMS = load_data("toolkits")["minimum_drivers"]
_BEFORE_CUDA_11 = Version("440")


class DriverVersion(Version):
    """Is printed as NVIDIA writes it: 450.80.02."""

    def __str__(self) -> str:
        return ".".join(f"{part:02}" if position else str(part) for position, part in enumerate(self.release))


class DriverFloor(NamedTuple):
    """The oldest driver that will do. Of several floors, the greatest is the one that binds."""

    version: Version
    #: It lies past the toolkit table: `version` is the table's last branch, which is too old.
    is_past_the_data: bool = False

    def met_by(self, driver: Version) -> bool | None:
        """None where it is not known. A bare branch such as 525 stands for its newest release."""
        if self.is_past_the_data:
            return None if driver.major > self.version.major else False
        return driver.release >= self.version.release[: len(driver.release)]

    def __bool__(self) -> bool:
        return self.version.major > 0

    def __str__(self) -> str:
        if self.is_past_the_data:
            return f"a driver newer than branch {self.version} (which one is not known)"
        return f"driver {self.version} or newer"


_ANY = DriverFloor(Version("0"))
_PAST_THE_DATA = DriverFloor(Version(str(RELEASES[-1].driver)), is_past_the_data=True)


def parse_driver(text: str) -> Version:
    if not re.fullmatch(r"r?[1-9]\d{2,3}(\.\d{1,4}){0,3}", text.strip(), re.IGNORECASE | re.ASCII):
        raise ValueError(f"{text!r} is not a driver version such as 550 or 550.54.14; nvidia-smi prints it")
    return DriverVersion(text.strip().lstrip("rR"))


def reported_driver(text: str | None) -> Version | None:
    """From a probe or a log, where what is no version is no error."""
    version = parse_version(text or "")
    return version and DriverVersion(version.base_version)


def driver_floor(
    cuda: Version | str | None, os: str | None = None, cards: Iterable[Capability] = ()
) -> DriverFloor:
    """What runs the cubins of that CUDA release, and knows those cards. WSL uses the Windows driver."""
    floors = [_ANY, *map(_knowing, cards)]
    if cuda is not None:
        floors.append(_running(Version(str(cuda)).major, "windows" if os in ("windows", "wsl") else "linux"))
    return max(floors)


@cache
def ptx_driver_floor(ptx: tuple[int, int]) -> DriverFloor:
    """Minor version compatibility does not cover PTX, which needs its toolkit's own driver branch."""
    if ptx < RELEASES[0].ptx.release:
        return _ANY
    return next((_branch(r.driver) for r in RELEASES if r.ptx.release >= ptx), _PAST_THE_DATA)


def last_driver(cc: Capability) -> int | None:
    """The last branch that serves the card; None while current drivers do."""
    toolkits = toolkit_range(cc)
    return toolkits.last_driver if toolkits else None


def cuda_of_driver(driver: Version) -> Version | None:
    """The newest known CUDA release whose own driver branch is no newer than this driver."""
    return max((release.cuda for release in RELEASES if release.driver <= driver.major), default=None)


def driver_of_cuda(cuda: Version, os: str) -> Version:
    """The oldest driver that may report this CUDA version, as far as the table goes."""
    if branches := [release.driver for release in RELEASES if release.cuda <= cuda]:
        return Version(str(branches[-1]))
    return max(driver_floor(cuda, os).version, _BEFORE_CUDA_11)


@cache
def _running(major: int, os: str) -> DriverFloor:
    if str(major) in _MINIMUMS:
        return DriverFloor(DriverVersion(_MINIMUMS[str(major)][os]))
    return _PAST_THE_DATA if major > RELEASES[-1].cuda.major else _ANY


@cache
def _knowing(cc: Capability) -> DriverFloor:
    toolkits = toolkit_range(cc)
    if toolkits is None or toolkits.first < RELEASES[0].cuda:
        return _ANY
    return next((_branch(r.driver) for r in RELEASES if r.cuda >= toolkits.first), _PAST_THE_DATA)


def _branch(number: int) -> DriverFloor:
    return DriverFloor(Version(str(number)))

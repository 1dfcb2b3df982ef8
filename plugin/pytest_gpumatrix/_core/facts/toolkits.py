"""Which CUDA toolkits build for which capabilities."""

from __future__ import annotations

import re
from typing import NamedTuple

from packaging.version import Version

from ..capability import Capability
from ..data_files import load_data

_DATA = load_data("toolkits")


class ToolkitRange(NamedTuple):
    first: Version
    last: Version | None  # None while current toolkits still build for it
    last_driver: int | None

    def holds(self, toolkit: Version) -> bool:
        release = major_minor(toolkit)
        return self.first <= release and (self.last is None or release <= self.last)


class ToolkitRelease(NamedTuple):
    cuda: Version
    driver: int  # the toolkit's own driver branch
    ptx: Version


#: Oldest first.
RELEASES = tuple(
    ToolkitRelease(Version(cuda), entry["driver"], Version(entry["ptx"]))
    for cuda, entry in _DATA["releases"].items()
)


def major_minor(version: Version) -> Version:
    return Version(f"{version.major}.{version.minor}")


def toolkit_range(cc: Capability) -> ToolkitRange | None:
    for entry in _DATA["targets"]:
        if str(cc) in entry["capabilities"]:
            last = Version(entry["last"]) if "last" in entry else None
            return ToolkitRange(Version(entry["first"]), last, entry.get("last_driver"))
    return None


def first_server_cuda(cc: Capability) -> Version | None:
    """For a Jetson: from which CUDA release on it runs the builds for Arm servers. None if it never does."""
    first = _DATA["jetson"]["server_builds_from"].get(str(cc))
    return Version(first) if first else None


def takes_server_builds(cc: Capability, cuda: str) -> bool:
    first = first_server_cuda(cc)
    return not cc.is_tegra or (first is not None and Version(cuda) >= first)


def takes_desktop_cubins(cc: Capability, cuda: Version) -> bool:
    """Whether a Jetson runs the cubins for a lower minor capability, as every other card does."""
    return first_server_cuda(cc) is not None and cuda >= Version(_DATA["jetson"]["desktop_cubins_from"])


def parse_cuda(text: str) -> Version:
    """`12.6`, `12.6.3`, `cu126` or `126`; a bare `12` stays a major release."""
    word = re.sub(r"^(?:cu)?(1\d)(\d)$", r"\1.\2", text.strip().lower())
    if not re.fullmatch(r"\d{1,2}(\.\d{1,4}){0,2}", word, re.ASCII):
        raise ValueError(f"{text!r} is not a CUDA version such as 12.6 or cu126")
    return Version(word)

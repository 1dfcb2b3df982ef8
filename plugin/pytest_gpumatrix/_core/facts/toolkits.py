"""Which CUDA toolkits build for which capabilities, and which drivers they need."""

from __future__ import annotations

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


def minimum_driver(cuda: Version, os: str) -> Version | None:
    """The oldest driver that runs cubins of this CUDA major. WSL uses the Windows driver."""
    entry = _DATA["minimum_drivers"].get(str(cuda.major))
    return Version(entry["linux" if os == "linux" else "windows"]) if entry else None


def cuda_of_driver(driver: Version) -> Version | None:
    """The newest CUDA release whose own driver branch is no newer than this driver."""
    return max((release.cuda for release in RELEASES if release.driver <= driver.major), default=None)

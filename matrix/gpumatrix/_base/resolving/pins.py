"""A platform, and the one file of each package that an installer takes there."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

from packaging.markers import Marker
from packaging.tags import Tag, compatible_tags, cpython_tags, mac_platforms
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from pytest_gpumatrix._core.facts import in_range

from ..config import LockedFile, files_in_pylock, place_url
from ..errors import UserError
from ..index import file_in

#: Linux is taken to be recent, so that no wheel is passed over for its glibc.
GLIBC = "2.39"
HASH_MISMATCH = "no file of it that is on offer has a SHA-256 that the requirements allow"


class Platform(NamedTuple):
    """What decides the wheels. WSL takes those for Linux."""

    os: str  # linux, windows or macos
    processor: str
    python: str  # 3.11 or 3.11.7

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

    @property
    def full_version(self) -> str:
        """`3.11` stands for its newest patch release."""
        return self.python if self.python != self.minor else f"{self.minor}.99"

    def __str__(self) -> str:
        return f"Python {self.minor} on {self.os} ({self.processor})"

    def is_among(self, pythons: str, markers: Sequence[str]) -> bool:
        """Whether some patch release is in that range, and one of the markers holds if there are any."""
        has_python = any(in_range(f"{self.minor}.{patch}", pythons) for patch in range(100))
        return has_python and any(map(self.holds, markers or [""]))

    def holds(self, marker: Marker | str | None) -> bool:
        return not marker or _holds(self, str(marker))

    def best_wheel(self, names: Iterable[str]) -> str | None:
        """Of file names or URLs, the one that an installer would prefer."""
        ranks, ranked = _ranks(self), []
        for name in names:
            try:
                _, _, build, tags = parse_wheel_filename(file_in(name))
            except InvalidWheelFilename:
                continue
            ranked += [(-ranks[tag], build, name) for tag in tags if tag in ranks]
        return max(ranked)[-1] if ranked else None


@dataclass(frozen=True)
class Pin:
    """One package of a resolution."""

    name: str
    version: str  # empty where nothing tells
    #: `source`: an sdist. `checkout`: a folder or repository. `absent`: the platform has no file of it.
    #: `unseen`: its index or URL is out of reach.
    kind: Literal["wheel", "source", "checkout", "absent", "unseen"]
    url: str = ""
    sha256: str | None = None
    problem: str = ""  # for `absent` and `unseen`
    hides_needs: bool = False  # it may bring packages that the resolution lacks
    folder: str = ""  # of a `checkout` on this machine
    requires: tuple[str, ...] = ()  # of a `source` whose metadata may leave them out


def version_in(url: str) -> str:
    """Empty unless it is named as a wheel or a source archive is."""
    found = re.search(r"-(\d[^-]*?)(?:-.*\.whl|\.tar\.gz|\.zip)$", file_in(url))
    return found[1] if found else ""


def pin_of(name: str, version: str, files: Iterable[tuple[str, str]], platform: Platform) -> Pin:
    """`files` are all of that release that may be taken: URLs, each with its hash."""
    hashes = dict(files)
    sources = (url for url in hashes if not file_in(url).endswith(".whl"))
    if not (url := platform.best_wheel(hashes) or next(sources, "")):
        problem = f"it has no wheel for {platform}, so the installation fails"
        return Pin(name, version, "absent", problem=problem)
    sha256 = hashes[url].removeprefix("sha256:") if hashes[url].startswith("sha256:") else None
    return Pin(name, version, "wheel" if file_in(url).endswith(".whl") else "source", url, sha256)


def pins_in_pylock(
    packages: Iterable[Mapping[str, Any]], platform: Platform, locked: Mapping[str, Iterable[LockedFile]]
) -> dict[str, Pin]:
    """Of one that uv has written. A package with `locked` hashes gets only a file with one."""
    pins: dict[str, Pin] = {}
    for package in (each for each in packages if platform.holds(each.get("marker"))):
        name, version = package["name"], package.get("version", "")
        files = [(place_url(place), each) for place, each in files_in_pylock(package)]
        hashes = {file.hash for file in locked.get(name, ()) if file.hash}
        allowed = [file for file in files if not hashes or file[1] in hashes]
        if not files:
            pins[name] = Pin(name, version, "checkout")
        elif not allowed:
            pins[name] = Pin(name, version, "unseen", problem=HASH_MISMATCH)
        else:
            pins[name] = pin_of(name, version, allowed, platform)
    return pins


@cache
def _holds(platform: Platform, marker: str) -> bool:
    on_windows = platform.os == "windows"
    names = {"windows": {"x86_64": "AMD64", "aarch64": "ARM64"}, "macos": {"aarch64": "arm64"}}
    system = "darwin" if platform.os == "macos" else platform.os
    environment = {
        "os_name": "nt" if on_windows else "posix",
        "sys_platform": "win32" if on_windows else system,
        "platform_system": system.title(),
        "platform_machine": names.get(platform.os, {}).get(platform.processor, platform.processor),
        "python_version": platform.minor,
        "python_full_version": platform.full_version,
        "implementation_version": platform.full_version,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": "",
    }
    try:
        return Marker(marker).evaluate(environment)
    except (ValueError, KeyError) as error:
        raise UserError(f"the marker {marker!r} cannot be evaluated: {str(error).splitlines()[0]}") from None


@cache
def _ranks(platform: Platform) -> dict[Tag, int]:
    if platform.os == "windows":
        systems = ["win_amd64" if platform.processor == "x86_64" else "win_arm64"]
    elif platform.os == "macos":
        systems = list(mac_platforms((15, 0), platform.processor.replace("aarch64", "arm64")))
    else:
        glibcs = [f"manylinux_2_{minor}" for minor in range(int(GLIBC[2:]), 4, -1)]
        systems = [f"{name}_{platform.processor}" for name in (*glibcs, *_OLD_NAMES)]
    version = tuple(map(int, platform.minor.split(".")))
    abi = f"cp{version[0]}{version[1]}"
    tags = [*cpython_tags(version, [abi], systems), *compatible_tags(version, abi, systems)]
    return {tag: rank for rank, tag in reversed(list(enumerate(tags)))}


_OLD_NAMES = ("manylinux2014", "manylinux2010", "manylinux1", "linux")

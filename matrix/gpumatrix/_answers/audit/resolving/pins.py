"""A platform, and what a resolution for it gives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from ...._base.config import Unaccounted
from ...._base.index import PipSettings

#: Linux is taken to be recent, so that no wheel is passed over for its glibc.
GLIBC = "2.39"


class Platform(NamedTuple):
    """What decides the wheels. WSL takes those for Linux."""

    os: str  # linux or windows
    processor: str
    python: str  # 3.11 or 3.11.7

    @property
    def minor(self) -> str:
        return ".".join(self.python.split(".")[:2])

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


@dataclass(frozen=True)
class Resolution:
    pins: dict[str, Pin]
    sources: PipSettings = field(repr=False)  # with the credentials for the pins' URLs
    #: Why it is not whole: nothing but the exact pins could be judged, or they do not go together.
    failure: str = ""
    is_out_of_reach: bool = False
    #: PyTorch's index did not answer, so the catalogue stood in for it.
    without_torch_index: bool = False
    unaccounted: tuple[Unaccounted, ...] = ()


def file_in(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def pins_in_pylock(packages: Iterable[Mapping[str, Any]], platform: Platform, folder: Path) -> Iterator[Pin]:
    """`folder` is where the lock's relative paths start."""

    def url_of(file: Mapping[str, Any]) -> str:
        return str(file.get("url") or (folder / file["path"]).resolve().as_uri())

    for package in packages:
        name, version = canonicalize_name(package["name"]), package.get("version", "")
        listed = [
            *package.get("wheels", []),
            *(package[key] for key in ("archive", "sdist") if key in package),
        ]
        files = {url_of(file): file for file in listed}
        if not files:
            yield Pin(name, version, "checkout")
            continue
        wheels = [url for url in files if file_in(url).endswith(".whl")]
        url = wheels[0] if len(wheels) == 1 else platform.best_wheel(wheels) or next(iter(files))
        sha256 = files[url].get("hashes", {}).get("sha256")
        yield Pin(name, version, "wheel" if wheels else "source", url, sha256)


@cache
def _holds(platform: Platform, marker: str) -> bool:
    on_windows = platform.os == "windows"
    full_version = platform.python if platform.python != platform.minor else f"{platform.minor}.99"
    machine = (
        {"x86_64": "AMD64", "aarch64": "ARM64"}[platform.processor] if on_windows else platform.processor
    )
    environment = {
        "os_name": "nt" if on_windows else "posix",
        "sys_platform": "win32" if on_windows else "linux",
        "platform_system": platform.os.title(),
        "platform_machine": machine,
        "python_version": platform.minor,
        "python_full_version": full_version,
        "implementation_version": full_version,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "extra": "",
    }
    return Marker(marker).evaluate(environment)


@cache
def _ranks(platform: Platform) -> dict[Tag, int]:
    if platform.os == "windows":
        systems = ["win_amd64" if platform.processor == "x86_64" else "win_arm64"]
    else:
        glibcs = [f"manylinux_2_{minor}" for minor in range(int(GLIBC[2:]), 4, -1)]
        systems = [f"{name}_{platform.processor}" for name in (*glibcs, *_OLD_NAMES)]
    version = tuple(map(int, platform.minor.split(".")))
    abi = f"cp{version[0]}{version[1]}"
    tags = [*cpython_tags(version, [abi], systems), *compatible_tags(version, abi, systems)]
    return {tag: rank for rank, tag in reversed(list(enumerate(tags)))}


_OLD_NAMES = ("manylinux2014", "manylinux2010", "manylinux1", "linux")

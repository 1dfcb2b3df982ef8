"""What is known about each GPU library. docs/contributing/libraries.md describes the entries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from packaging.utils import canonicalize_name

from ..data_files import load_data
from .condition import Condition

#: Where a library's kernels come from: its wheel, a compiler at install time or at run time, or nowhere.
GpuCodeOrigin = Literal["wheel", "install-time", "run-time", "none"]


@dataclass(frozen=True)
class OptionalBinary:
    files: tuple[str, ...]
    feature: str  # what is lost on a card that it holds no code for


@dataclass(frozen=True)
class Floor:
    """What some versions need of the card, the OS or the driver, whatever their binaries hold."""

    needs: Condition
    why: str
    source: str
    versions: str = ""
    feature: str = ""  # what is lost where it is not met; empty for the library's main job
    instead: str = ""
    cuda: str = ""  # the CUDA release of the compiler that it brings, whose code the driver must load
    cuda_for: Condition = field(default_factory=Condition)  # the cards for which it uses that compiler


@dataclass(frozen=True)
class Demand:
    """What some versions need of another package that is installed, and no metadata says."""

    versions: str
    needs: str
    specifier: str
    why: str
    source: str
    os: tuple[str, ...] = ()  # empty for all
    gpu_build: bool = False  # it does not bind a CPU build
    breaks_import: bool = False  # another version of the other package cannot be imported
    breaks_itself: bool = False  # beside another version, this library cannot do its main job


@dataclass(frozen=True)
class BinaryPerCuda:
    """For a library that ships a binary for each CUDA release, and loads one of them."""

    picked_by: str  # the name of the function that tells which
    follows_torch: str = ""  # the versions that go by torch's CUDA release
    variable: str = ""  # the environment variable that overrides it


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    source: str
    distributions: tuple[str, ...]  # its names on an index, canonical
    gpu_code: GpuCodeOrigin = "wheel"
    essential: tuple[str, ...] = ()
    essential_in: str = ""  # the versions that have such binaries
    optional: tuple[OptionalBinary, ...] = ()
    kernels_per_architecture: bool = False  # it holds kernels for single architectures, and picks by the card
    binary_per_cuda: BinaryPerCuda | None = None
    is_toolkit: bool = False  # a compiler whose version is a CUDA release
    opens: tuple[str, ...] = ()  # NVIDIA's libraries that it opens under names which no binary spells out
    fetches: str = ""  # the kernels that it downloads as it runs
    floors: tuple[Floor, ...] = ()
    systems: tuple[str, ...] = ("linux", "windows")
    companions: tuple[str, ...] = ()  # compiled against it, and published beside each of its builds
    same_cuda_minor: str = ""  # the versions of a companion that need the very same CUDA release
    demands: tuple[Demand, ...] = ()
    part_of: str = ""  # the library that pins it
    serves: tuple[str, ...] = ()  # the features of that library that need it; empty for its main job
    seldom_used: bool = False  # few programs need this part
    instead: str = ""  # what to use where it cannot run
    in_suite: bool = False  # the built-in suite tests it
    advised: bool = False  # advice for a new environment installs it beside torch
    _roles: dict[str, str | None] = field(default_factory=dict, compare=False, repr=False)

    def is_essential(self, path: str) -> bool:
        return self._role(path) == ""

    def feature_of(self, path: str) -> str | None:
        """What an optional binary serves; None for any other file."""
        return self._role(path) or None

    def names_binary(self, path: str) -> bool:
        return self._role(path) is not None

    def exists_on(self, os: str) -> bool:
        return ("linux" if os == "wsl" else os) in self.systems

    def _role(self, path: str) -> str | None:
        if path not in self._roles:
            feature = next((each.feature for each in self.optional if _matches(path, each.files)), None)
            self._roles[path] = feature or ("" if _matches(path, self.essential) else None)
        return self._roles[path]


def _matches(path: str, patterns: Iterable[str]) -> bool:
    """A pattern is held against the end of the path, one folder at a time, in any letter case."""
    parts = path.lower().split("/")
    return any(
        len(wanted) <= len(parts) and all(map(fnmatchcase, reversed(parts), reversed(wanted)))
        for wanted in (pattern.lower().split("/") for pattern in patterns)
    )


@cache
def libraries() -> dict[str, Library]:
    """By name, in the order in which they are shown."""
    return {entry["name"]: _library(entry) for entry in load_data("libraries")["libraries"]}


@cache
def library_of(distribution: str) -> Library | None:
    """The entry for a name on an index, such as `cupy-cuda12x`."""
    name = canonicalize_name(distribution)
    return next((library for library in libraries().values() if name in library.distributions), None)


def distributions_of(some: Iterable[Library]) -> tuple[str, ...]:
    return tuple(name for library in some for name in library.distributions)


def _library(entry: Mapping[str, Any]) -> Library:
    fields = _frozen({"distributions": [entry["name"]], **entry})
    fields["optional"] = tuple(OptionalBinary(**_frozen(each)) for each in entry.get("optional", ()))
    fields["demands"] = tuple(Demand(**_frozen(each)) for each in entry.get("demands", ()))
    fields["floors"] = tuple(
        Floor(**{**each, **{key: Condition.parse(each.get(key, {})) for key in ("needs", "cuda_for")}})
        for each in entry.get("floors", ())
    )
    if "binary_per_cuda" in entry:
        fields["binary_per_cuda"] = BinaryPerCuda(**entry["binary_per_cuda"])
    return Library(**fields)


def _frozen(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}

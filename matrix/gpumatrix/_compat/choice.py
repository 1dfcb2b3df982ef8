"""Chooses the versions: the newest for a new environment, the fewest changes for one that exists."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from itertools import groupby, islice

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import (
    Condition,
    known_issues,
    parse_version,
    takes_server_builds,
)

from .._binaries import has_gpu_job
from .catalogue import Build, builds, find_build
from .companions import companions, pin
from .confirmed import is_confirmed
from .features import packages_for
from .fit import Host, runs_on
from .needs import ADVISED_LIBRARIES, Needs
from .parts import lacking_parts, missing_features
from .releases import COMPANIONS, Release, clashes, demands, find_release, fits, releases

#: Libraries stop testing old neighbours long before they raise their floors.
_CONTEMPORARY = timedelta(days=365)
#: A long jump of torch breaks more in an application than one more library's change does.
_NEAREST_BUILDS = 4
_LAST_NUMPY_1 = "1.26.4"


@dataclass(frozen=True)
class Choice:
    packages: dict[str, str]  # the whole stack; a build from PyTorch's index has its label
    changes: tuple[str, ...]  # the packages to install
    cuda: str
    torch: Build | None  # None where the installed torch stays


def choose(needs: Needs) -> Choice | None:
    """The libraries with kernels of their own are given up only where no torch has them to go with it."""
    wanted = wanted_libraries(needs)
    attempts = dict.fromkeys([wanted, tuple(name for name in wanted if not has_gpu_job(name))])
    for names in attempts:
        if kept := _keeping_torch(needs, names):
            return kept
        for _, equals in groupby(torch_builds(needs), key=lambda build: _standing(build, needs)):
            if choice := _best_of(needs, names, list(equals)):
                return choice
    return None


def _best_of(needs: Needs, names: Sequence[str], candidates: list[Build]) -> Choice | None:
    if installed := needs.installed.get("torch"):
        candidates.sort(key=lambda build: _distance("torch", build.version, installed))
    choices = filter(None, (_around(needs, names, build) for build in candidates))
    nearest = islice(choices, _NEAREST_BUILDS if installed else 1)
    return min(nearest, key=lambda choice: _cost(needs, choice), default=None)


def _standing(build: Build, needs: Needs) -> tuple[tuple[int, int], bool, bool]:
    """What outranks a version: that its NVIDIA libraries and its CUDA release know the cards, and that the
    build surely exists.

    An older CUDA's cubins may load, but its NVRTC and Triton refuse to compile for the card.
    """
    return _wholeness(build, needs), needs.is_known_to(build.cuda or "0"), is_confirmed(build)


def _wholeness(build: Build | None, needs: Needs) -> tuple[int, int]:
    """Greater where fewer parts are lacking: those of torch's main job first, then of the wanted features."""
    return -len(list(lacking_parts(build, needs, ()))), -len(missing_features(build, needs))


def _preference(build: Build, needs: Needs) -> tuple[object, ...]:
    """Of two builds of torch that run on the cards, the greater is the one to take.

    Other libraries build for the CUDA release of PyPI's torch first.
    """
    on_pypi = find_build("torch", build.version, "linux")
    is_usual = on_pypi is not None and build.cuda == on_pypi.cuda
    merit = Version(build.version), build.index == "pypi", is_usual, Version(build.cuda or "0")
    return _standing(build, needs), merit


def torch_builds(needs: Needs) -> list[Build]:
    """Those that run on all the cards, best first."""
    fitting = [
        build
        for build in builds("torch", needs.processor)
        if build.os == needs.platform
        and build.cuda
        and build.cuda != "cpu"
        and (build.index == "pypi" or not needs.pypi_only)
        and needs.driver_runs(build.cuda)
        and all(takes_server_builds(card.cc, build.cuda) for card in needs.cards)
        and _installs(build, needs)
        and not _has_known_issue("torch", build.version, needs)
        and all(_holds_kernels(build, needs.host(card)) for card in needs.cards)
    ]
    return sorted(fitting, key=lambda build: _preference(build, needs), reverse=True)


def _has_known_issue(name: str, version: str, needs: Needs) -> bool:
    """On any of the cards, in the wanted features."""
    wanted = set() if name in needs.features else set(needs.features)
    return any(
        condition.holds(needs.situation(card, {name: version}))
        for features, condition in _issues_of(name)
        if not wanted or wanted & features
        for card in needs.cards
    )


@cache
def _issues_of(name: str) -> list[tuple[set[str], Condition]]:
    issues = [(set(issue.features), issue.condition) for issue in known_issues().values()]
    return [entry for entry in issues if any(package.name == name for package in entry[1].packages)]


def wanted_libraries(needs: Needs) -> tuple[str, ...]:
    installed = needs.installed
    wanted = {*installed, *packages_for(needs.features), *(() if "torch" in installed else needs.libraries)}
    return tuple(name for name in ADVISED_LIBRARIES if name in wanted)


def _installs(build: Build, needs: Needs) -> bool:
    python = needs.python and ".".join(needs.python.split(".")[:2])
    return (python is None or python in build.pythons) and needs.glibc_runs(build.glibc)


def _holds_kernels(build: Build, host: Host) -> bool:
    """An old build's PTX may load on a new card, and is no advice while some build has native code."""
    fit = runs_on(build, host)
    return fit.usable and (fit.runs != "jit" or not _has_native_build(host.cc, build.os, build.processor))


@cache
def _has_native_build(cc: Capability, os: str, processor: str) -> bool:
    return any(
        build.os == os and runs_on(build, Host(cc)).runs == "native" for build in builds("torch", processor)
    )


def _keeping_torch(needs: Needs, names: Sequence[str]) -> Choice | None:
    environment = needs.environment
    if not (environment and environment.cuda and needs.driver_runs(environment.cuda)):
        return None
    build = environment.build("torch")
    runs = all(environment.fit("torch", card.cc, card.name).usable for card in needs.cards)
    if not runs or (build and not needs.glibc_runs(build.glibc)):
        return None
    torch = environment.versions["torch"]
    if _has_known_issue("torch", torch, needs):
        return None
    own = _wholeness(None, needs)
    if any(own) and build and any(_wholeness(other, needs) > own for other in torch_builds(needs)[:1]):
        return None
    return _complete(needs, names, Choice({"torch": torch}, (), environment.cuda, None), build)


def _around(needs: Needs, names: Sequence[str], build: Build) -> Choice | None:
    cuda = build.cuda or ""
    torch = pin("torch", build.version, build.index, cuda, needs)
    start = Choice({"torch": torch}, ("torch",), cuda, build)
    return _complete(replace(needs, python=needs.python or build.pythons[-1]), names, start, build)


def _complete(needs: Needs, names: Sequence[str], start: Choice, build: Build | None) -> Choice | None:
    options = {}
    for name in sorted(names, key=lambda name: not has_gpu_job(name)):  # the likeliest to have none
        options[name] = _options(name, needs, start, build.released if build else None)
        if not options[name]:
            return None
    packages = _first_fit(start.packages, [(name, options[name]) for name in names], needs)
    if packages is None:
        return None
    packages |= companions(
        needs, start.packages["torch"], start.cuda, keeps_torch=start.torch is None
    ) | _numpy(needs, packages)
    installed = needs.installed
    changes = [name for name in packages if name in start.changes or packages[name] != installed.get(name)]
    return replace(start, packages=packages, changes=tuple(changes))


def _options(name: str, needs: Needs, start: Choice, torch_released: str | None) -> list[str]:
    """The versions that suit this torch and the cards, best first."""
    torch, installed = start.packages["torch"], needs.installed.get(name)
    candidates = [release for release in releases()[name] if release.runs_on(needs.python)]
    takes_newest = not installed and not has_gpu_job(name)
    if takes_newest and not fits(torch, releases()["transformers"][0].requires["torch"]):
        candidates = [release for release in candidates if _is_contemporary(release, torch_released)]
    versions = [release.version for release in candidates]
    if installed:
        # Every step up comes first: an older release may lack what the application uses.
        versions.sort(key=lambda version: _distance(name, version, installed)[::-1])
        versions.insert(0, installed)
    return [
        version
        for version in versions
        if fits(torch, demands(name, version, needs.os).get("torch", ""))
        and (not has_gpu_job(name) or _runs_beside(name, version, needs, start))
        and not _has_known_issue(name, version, needs)
    ]


def _is_contemporary(release: Release, released: str | None) -> bool:
    return not released or release.released <= str(date.fromisoformat(released) + _CONTEMPORARY)


def _runs_beside(name: str, version: str, needs: Needs, start: Choice) -> bool:
    environment = needs.environment
    if environment and environment.cuda == start.cuda and version == environment.versions.get(name):
        return all(environment.fit(name, card.cc, card.name).usable for card in needs.cards)
    build = find_build(name, version, needs.os, start.cuda, needs.processor)
    if build is None or not _installs(build, needs):
        return False
    return all(runs_on(build, needs.host(card, start.cuda)).usable for card in needs.cards)


def _first_fit(
    chosen: dict[str, str], options: Sequence[tuple[str, Sequence[str]]], needs: Needs
) -> dict[str, str] | None:
    if not options:
        return chosen
    (name, versions), *rest = options
    transformers = find_release("transformers", chosen.get("transformers", ""))
    for version in versions:
        release = find_release(name, version)
        is_free = has_gpu_job(name) or version == needs.installed.get(name)
        if release and transformers and not is_free and not _is_contemporary(release, transformers.released):
            continue
        packages = {**chosen, name: version}
        if not any(clashes(packages, needs.os)) and (found := _first_fit(packages, rest, needs)):
            return found
    return None


def _numpy(needs: Needs, packages: Mapping[str, str]) -> dict[str, str]:
    installed = needs.installed.get("numpy")
    wanted = [demands(name, version, needs.os).get("numpy", "") for name, version in packages.items()]
    if all(fits(installed or "2.0", specifier) for specifier in wanted):
        return {}
    return {"numpy": _LAST_NUMPY_1} if fits(needs.python or "3.9", ">=3.9,<3.13") else {}


def _distance(name: str, version: str, installed: str) -> tuple[int, bool]:
    """How many releases lie between the two, and whether it is a step down."""
    one, other = parse_version(version), parse_version(installed)
    if one is None or other is None:
        return 0, False
    known = _known_versions(name)
    return abs(bisect_right(known, one) - bisect_right(known, other)), one < other


@cache
def _known_versions(name: str) -> list[Version]:
    entries = builds(name) if name == "torch" else releases()[name]
    return sorted(map(Version, {entry.version for entry in entries}))


def _cost(needs: Needs, choice: Choice) -> tuple[bool, int]:
    loses_companion = any(name in needs.installed and name not in choice.packages for name in COMPANIONS)
    return loses_companion, sum(name in ADVISED_LIBRARIES for name in choice.changes)

"""Chooses among the builds of one torch version, for the OS, driver and cards that will run it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import Version

from pytest_gpumatrix._core.hardware import Machine

from ..._base.index import IndexFile, PipSettings, Unreachable, list_files, torch_index
from ..._compat import Host, driver_of, needs_of, runs_on, torch_builds
from ..._compat.catalogue import Build
from ..._compat.catalogue import builds as catalogued
from .pythons import wheel_os

_PATIENCE = 5.0  # seconds; behind a firewall this wait is all that the index ever gives
_listing = threading.Lock()  # stacks are planned side by side, and ask for the same pages


@dataclass(frozen=True)
class Offer:
    """A build that can be had."""

    version: str  # with its local part: 2.7.1+cu126
    page: str | None = None  # the folder of PyTorch's index that serves it; None for the user's own sources


@dataclass(frozen=True)
class TorchBuilds:
    sources: PipSettings
    machine: Machine
    python: str

    def offers(self, index: str) -> Iterator[Offer]:
        """The builds that PyTorch's index would list under `cpu` or `cu126`, the user's own sources first."""
        for page in (None, self.page(index)):
            files = _files(self.sources, page) if page != "" else ()
            versions = {file.version for file in files if file.version.local == index and self._fits(file)}
            yield from (Offer(str(version), page) for version in sorted(versions, reverse=True))

    def offer(self, index: str, version: str) -> Offer | None:
        """PyPI's build has no local part, and only a resolution tells whether it is there."""
        if index == "pypi":
            return Offer(version)
        return next((offer for offer in self.offers(index) if offer.version == f"{version}+{index}"), None)

    def page(self, index: str) -> str:
        """Empty where PyTorch's index is not to be asked."""
        base = "" if self.sources.no_index else torch_index()
        return base and f"{base}/{index}"

    def _fits(self, file: IndexFile) -> bool:
        pythons = {f"cp{self.python.replace('.', '')}", "py3"}
        for_python = any(tag.interpreter in pythons for tag in file.tags)
        return for_python and not file.yanked and file.is_wheel_for(self.machine.os, self.machine.processor)


def fitting_indexes(version: str, machine: Machine) -> list[str]:
    """Where the builds that run here come from, best first. A release too new to be known is taken to be
    built like the last one that is."""
    builds = _series(version, machine)
    if not builds and (known := _known(machine)) and Version(version) > (last := max(map(_release, known))):
        builds = _series(str(last), machine)
    ranked = sorted(
        (_cards_served(build, machine), build.index == "pypi", Version(build.cuda or "0"), build.index)
        for build in builds
        if _is_cuda(build)
    )
    return list(dict.fromkeys(index for (served, _), _, _, index in reversed(ranked) if served))


def pypi_build(version: str, machine: Machine) -> str | None:
    """The name that PyTorch's index has for the build on PyPI, if that is known."""
    if wheel_os(machine.os) != "linux":
        return "cpu"
    cudas = [build.cuda for build in _series(version, machine) if build.index == "pypi" and _is_cuda(build)]
    return f"cu{str(cudas[0]).replace('.', '')}" if cudas else None


def obstacle(version: str, machine: Machine) -> str:
    """Why this build runs on none of the machine's cards; empty if it does, or if that is not known."""
    index = Version(version).local or "pypi"
    build = next((b for b in _series(version, machine) if b.index == index and _is_cuda(b)), None)
    if not machine.gpus or build is None or _cards_served(build, machine)[0]:
        return ""
    if _driver_too_old(build, machine):
        return (
            f"torch {version} needs a driver for CUDA {build.cuda}, and this one is for {machine.driver.cuda}"
        )
    cards = " or ".join(f"{machine.gpus[model].name} ({machine.gpus[model].cc})" for model in machine.models)
    return f"torch {version} has no kernels for {cards}"


def newest_that_runs(machine: Machine) -> str:
    """As a stack's settings; empty if the catalogue knows none."""
    best = next(iter(torch_builds(needs_of(machine))), None) if _known(machine) else None
    return f"torch=={best.version}" if best else ""


def _known(machine: Machine) -> list[Build]:
    return [build for build in catalogued("torch", machine.processor) if build.os == wheel_os(machine.os)]


def _series(version: str, machine: Machine) -> list[Build]:
    """The catalogue holds each minor release at its last patch."""
    return [build for build in _known(machine) if _release(build).release[:2] == Version(version).release[:2]]


def _release(build: Build) -> Version:
    return Version(Version(str(build.version)).public)


def _is_cuda(build: Build) -> bool:
    return build.cuda not in (None, "cpu")


def _driver_too_old(build: Build, machine: Machine) -> bool:
    return not needs_of(machine).driver_runs(str(build.cuda))


def _cards_served(build: Build, machine: Machine) -> tuple[int, int]:
    """How many card models it may run on, and on how many natively."""
    if _driver_too_old(build, machine):
        return 0, 0
    answers = [
        runs_on(build, Host(machine.gpus[m].cc, driver=driver_of(machine))).runs for m in machine.models
    ]
    return sum(answer != "no" for answer in answers), answers.count("native")


def _files(sources: PipSettings, page: str | None) -> tuple[IndexFile, ...]:
    with _listing:
        return _list_files(sources, page)


@cache
def _list_files(sources: PipSettings, page: str | None) -> tuple[IndexFile, ...]:
    if page:
        sources = replace(sources, index_url=page, extra_index_urls=(), find_links=(), timeout=_PATIENCE)
    try:
        return tuple(list_files("torch", sources))
    except Unreachable:
        return ()

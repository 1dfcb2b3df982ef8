"""An installed environment, as the subject of an audit."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import library_of, parse_version
from pytest_gpumatrix._core.hardware import this_os

from ..._base import Interpreter, UserError
from ..._base.config import Wanted
from ..._base.resolving import Pin
from ..._binaries import (
    InstalledFiles,
    PackageCode,
    has_gpu_job,
    installed_distributions,
    installed_inventory,
    installed_lacking,
    installed_reach,
    is_library_name,
    libraries_in_prefix,
    modules_in_folders,
    names_module,
    wanted_from_each,
)
from ..scan import scan_interpreter
from .verdicts import Content, with_absent_imports, with_names, with_reached_imports, without_unused_kernels


@dataclass(frozen=True)
class Installed:
    interpreter: Interpreter

    def contents(self) -> dict[str, Content]:
        """For the OS that it is installed on: its very files."""
        target = scan_interpreter(str(self.interpreter.prefix), self.interpreter)
        scanned = {package.name: package for package in target.packages}
        distributions = self._distributions()
        beside = tuple(libraries_in_prefix(self.interpreter.prefix))
        contents = {}
        for name, distribution in distributions.items():
            content = _content(name, distribution, scanned.pop(name, None))
            if beside and (content.linkage.binaries or content.linkage.stated):
                linkage = replace(content.linkage, supplies=content.linkage.supplies + beside)
                content = replace(content, linkage=linkage)
            contents[name] = replace(content, cuda=target.torch_cuda if name == "torch" else None)
        contents = with_reached_imports(contents, partial(installed_reach, distributions))
        for name, wanted in wanted_from_each({name: each.linkage for name, each in contents.items()}).items():
            contents[name] = replace(
                contents[name], lacks=frozenset(installed_lacking(distributions[name], wanted))
            )
        contents = without_unused_kernels(
            contents,
            lambda user, modules: names_module(InstalledFiles(distributions[user.pin.name]), modules),
        )
        found = modules_in_folders(self.interpreter.search_path)
        contents = with_absent_imports(contents, self.interpreter.minor, this_os(), found)
        contents = with_names(contents, lambda name: distributions[name].read_text("REQUESTED") is not None)
        unowned = {
            name: Content(Pin(name, "", "wheel"), code, proof="read") for name, code in scanned.items()
        }
        return contents | unowned

    def wanted(self) -> Wanted:
        """For another OS: the packages that no other brought along, and every version as it is."""
        distributions = {n: d for n, d in self._distributions().items() if parse_version(d.version)}
        needs = {
            name: {str(canonicalize_name(need.name)) for need in _needs_of(each)}
            for name, each in distributions.items()
        }
        if "torch" in needs:  # it brings some of NVIDIA's libraries through the extras of another package
            needs["torch"] |= {name for name in needs if name.startswith("nvidia-")}
        brought = _brought(needs)
        pins = {name: f"{name}=={distribution.version}" for name, distribution in distributions.items()}
        return Wanted(
            tuple(pin for name, pin in pins.items() if name not in brought),
            constraints=tuple(pin for name, pin in pins.items() if name in brought),
        )

    def _distributions(self) -> dict[str, metadata.Distribution]:
        return installed_distributions(self.interpreter.search_path)


def _content(name: str, distribution: metadata.Distribution, scanned: PackageCode | None) -> Content:
    """`scanned` is what a walk through the folders found, which covers what no installer noted."""
    pin, system = Pin(name, distribution.version, "wheel"), "windows" if this_os() == "windows" else "linux"
    try:
        found = installed_inventory(name, distribution, system)
    except UserError as error:
        return Content(pin, doubt=f"its files could not be scanned: {error}")
    content = Content.of_inventory(pin, found, system)
    if scanned or found.libraries:
        has_programs = not all(map(is_library_name, found.libraries))
        code = content.code if has_programs or not scanned else scanned
        return replace(content, code=code, doubt="", loose=None, torch_pin=_torch_pin(distribution))
    return replace(content, code=None, doubt=_doubt_without_code(name, distribution) or content.doubt)


def _doubt_without_code(name: str, distribution: metadata.Distribution) -> str:
    entry = library_of(name)
    if has_gpu_job(name):
        needs_none = entry and entry.optional and not entry.essential
        return "" if needs_none else "its binaries are not among its own files"
    with suppress(ValueError, KeyError, TypeError):
        if json.loads(distribution.read_text("direct_url.json") or "{}")["dir_info"]["editable"]:
            return "it is an editable install, whose folder was not scanned"
    return ""


def _torch_pin(distribution: metadata.Distribution) -> str:
    bounds = (bound for need in _needs_of(distribution) if need.name == "torch" for bound in need.specifier)
    return next((bound.version.partition("+")[0] for bound in bounds if bound.operator == "=="), "")


def _needs_of(distribution: metadata.Distribution) -> Iterator[Requirement]:
    for line in distribution.requires or ():
        with suppress(InvalidRequirement):
            need = Requirement(line)
            if not need.marker or need.marker.evaluate({"extra": ""}):
                yield need


def _brought(needs: Mapping[str, set[str]]) -> set[str]:
    """Where packages need each other, as torch 2.0 and its Triton do, one of them counts as asked for."""
    needed = {name for each in needs.values() for name in each}
    reached: set[str] = set()
    asked = set()
    for start in sorted(needs, key=lambda name: (name in needed, -len(needs[name]))):
        if start not in reached:
            asked.add(start)
            waiting = {start}
            while waiting:
                reached |= waiting
                waiting = {name for each in waiting for name in needs.get(each, ())} - reached
    return reached - asked

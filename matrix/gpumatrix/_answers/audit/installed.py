"""An installed environment, as the subject of an audit."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import library_of, parse_version

from ..._base import Interpreter
from ..._base.config import Wanted
from ..._binaries import has_gpu_job
from ..scan import scan_interpreter
from .resolving import Pin
from .verdicts import Content, doubt_of_loose_kernels


@dataclass(frozen=True)
class Installed:
    interpreter: Interpreter

    def contents(self) -> dict[str, Content]:
        """For the OS that it is installed on: its very files."""
        target = scan_interpreter(str(self.interpreter.prefix), self.interpreter)
        scanned = {package.name: package for package in target.packages}
        contents = {}
        for name, distribution in self._distributions().items():
            code = scanned.pop(name, None)
            doubt = "" if code else _doubt_without_code(name, distribution)
            pin = Pin(name, distribution.version, "wheel")
            cuda = target.torch_cuda if name == "torch" else None
            contents[name] = Content(pin, code, doubt, cuda, _torch_pin(distribution) if code else "")
        return contents | {name: Content(Pin(name, "", "wheel"), code) for name, code in scanned.items()}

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
        found: dict[str, metadata.Distribution] = {}
        for distribution in metadata.distributions(path=list(self.interpreter.search_path)):
            if distribution.read_text("METADATA") or distribution.read_text("PKG-INFO"):
                found.setdefault(canonicalize_name(distribution.name), distribution)
        return found


def _doubt_without_code(name: str, distribution: metadata.Distribution) -> str:
    entry = library_of(name)
    if has_gpu_job(name):
        needs_none = entry and entry.optional and not entry.essential
        return "" if needs_none else "its binaries are not among its own files"
    with suppress(ValueError, KeyError, TypeError):
        if json.loads(distribution.read_text("direct_url.json") or "{}")["dir_info"]["editable"]:
            return "it is an editable install, whose folder was not scanned"
    record = (distribution.read_text("RECORD") or "").splitlines()
    return doubt_of_loose_kernels([line.partition(",")[0] for line in record])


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

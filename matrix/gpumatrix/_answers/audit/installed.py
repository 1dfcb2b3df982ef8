"""An installed environment, as the subject of an audit."""

from __future__ import annotations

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
from .judging import Content
from .resolving import Pin


@dataclass(frozen=True)
class Installed:
    interpreter: Interpreter

    def contents(self) -> dict[str, Content]:
        """For the OS that it is installed on: its very files."""
        target = scan_interpreter(str(self.interpreter.prefix), self.interpreter)
        scanned = {package.name: package for package in target.packages}
        contents = {}
        for name, distribution in self._distributions().items():
            code, entry = scanned.pop(name, None), library_of(name)
            elsewhere = (
                code is None and has_gpu_job(name) and not (entry and entry.optional and not entry.essential)
            )
            doubt = "its binaries are not among its own files" if elsewhere else ""
            pin = Pin(name, distribution.version, "wheel")
            contents[name] = Content(pin, code, doubt, target.torch_cuda if name == "torch" else None)
        return contents | {name: Content(Pin(name, "", "wheel"), code) for name, code in scanned.items()}

    def wanted(self) -> Wanted:
        """For another OS: the packages that no other brought along, and every version as it is."""
        distributions = {n: d for n, d in self._distributions().items() if parse_version(d.version)}
        brought: set[str] = set()
        for line in (line for each in distributions.values() for line in each.requires or ()):
            with suppress(InvalidRequirement):
                need = Requirement(line)
                if not need.marker or need.marker.evaluate({"extra": ""}):
                    brought.add(canonicalize_name(need.name))
        # torch brings some of NVIDIA's libraries through the extras of another package.
        brought |= {name for name in distributions if name.startswith("nvidia-") and "torch" in distributions}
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

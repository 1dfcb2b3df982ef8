"""What an interpreter has installed, and whether those builds run on a card. Nothing of it is imported."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import toolkit_range
from pytest_gpumatrix._core.records import Kernels, Package, find_distribution, installed_packages

from .._base import Interpreter, inspect_interpreter
from .._binaries import installed_kernels
from .catalogue import PACKAGES, Build, find_build
from .inspection import Inspection, inspect_build
from .releases import COMPANIONS


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    packages: dict[str, Package]
    os: str
    processor: str = "x86_64"
    driver: Version | None = None

    @classmethod
    def read(
        cls, python: str | Path, os: str, processor: str = "x86_64", driver: Version | None = None
    ) -> Environment:
        interpreter = inspect_interpreter(python)
        packages = installed_packages(interpreter.search_path, [*COMPANIONS, "numpy"])
        for name in packages.keys() & COMPANIONS:
            packages[name] = replace(packages[name], cuda=_companion_cuda(name, interpreter.search_path))
        return cls(interpreter, packages, os, processor, driver)

    @cached_property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    @property
    def cuda(self) -> str | None:
        """The CUDA release of its torch; None without torch, and for a build without CUDA."""
        torch = self.packages.get("torch")
        return torch.cuda if torch and torch.cuda != "cpu" else None

    @cached_property
    def has_pip(self) -> bool:
        return find_distribution("pip", self.interpreter.search_path) is not None

    @cached_property
    def kernels(self) -> dict[str, Kernels]:
        return installed_kernels(self.interpreter.search_path, PACKAGES, self.driver)

    def build(self, name: str) -> Build | None:
        """The catalogue's entry for what is installed. A checkout has none."""
        package = self.packages[name]
        if package.source:
            return None
        return find_build(name, package.version, self.os, package.cuda, self.processor)

    def inspect(self, name: str, cc: Capability) -> Inspection:
        """From the installed files where they can be scanned, else from the catalogue."""
        build = self.build(name)
        catalogued = inspect_build(build, cc, self.cuda, self.driver) if build else None
        if name in self.kernels and (verdict := self.kernels[name].runs.get(str(cc))):
            mostly = verdict == "partly" and catalogued is not None and catalogued.runs
            return Inspection(verdict, "a scan of the installed files", mostly)
        if catalogued:
            return catalogued
        toolkits = toolkit_range(cc)
        if self.cuda and toolkits and toolkits.last and Version(self.cuda) > toolkits.last:
            return Inspection("no", f"CUDA {self.cuda} cannot build for {cc}")
        return Inspection(None, "neither a scan nor the kernel catalogue tells")


def _companion_cuda(name: str, search_path: Sequence[str]) -> str | None:
    """PyPI's wheels have no label in their metadata, and keep it in version.py."""
    distribution = find_distribution(name, search_path)
    if distribution is None:
        return None
    try:
        text = Path(str(distribution.locate_file(f"{name}/version.py"))).read_text("utf-8", "replace")
    except OSError:
        text = ""
    label = re.search(r"\+(?:cpu|cu(\d+)(\d))", f"{distribution.version} {text}")
    return (f"{label[1]}.{label[2]}" if label[1] else "cpu") if label else None

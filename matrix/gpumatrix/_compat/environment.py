"""What an interpreter has installed, and whether those builds run on a card. Nothing of it is imported."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import environ
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import distributions_of, known_issues, libraries, library_of
from pytest_gpumatrix._core.records import Package, find_distribution, installed_packages

from .._base import Interpreter, inspect_interpreter
from .._binaries import PackageCode, has_gpu_job, installed_code
from .catalogue import Build, find_build
from .fit import Fit, Host, entry_runs_on, runs_on
from .releases import COMPANIONS


@dataclass(frozen=True)
class Environment:
    interpreter: Interpreter
    packages: dict[str, Package]
    os: str
    processor: str = "x86_64"
    driver: Version | None = None
    is_elsewhere: bool = False  # only its versions count, as they would be installed on another platform
    _scans: dict[str, PackageCode | None] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def read(
        cls, python: str | Path, os: str, processor: str = "x86_64", driver: Version | None = None
    ) -> Environment:
        interpreter = inspect_interpreter(python)
        with_issues = (each.name for issue in known_issues().values() for each in issue.condition.packages)
        names = [*distributions_of(libraries().values()), "numpy", *with_issues]
        packages = installed_packages(interpreter.search_path, names)
        for name in packages.keys() & COMPANIONS:
            packages[name] = replace(packages[name], cuda=_companion_cuda(name, interpreter.search_path))
        return cls(interpreter, packages, os, processor, driver)

    def elsewhere(self, os: str, processor: str) -> Environment:
        """The same versions on another platform, where one version can be a wholly different build."""
        packages = {}
        for name, package in self.packages.items():
            library = library_of(name)
            if name == "torch":
                build = find_build(name, package.version, os, processor=processor)
                packages[name] = Package(package.version, build.cuda if build else None)
            elif not (library and library.part_of):
                packages[name] = package if "+" in package.version else Package(package.version)
        return Environment(self.interpreter, packages, os, processor, self.driver, is_elsewhere=True)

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

    @property
    def with_gpu_code(self) -> list[str]:
        """The installed libraries that have kernels of their own."""
        return list(filter(has_gpu_job, self.packages))

    def build(self, name: str) -> Build | None:
        """The catalogue's entry for what is installed. A checkout has none."""
        package = self.packages[name]
        if package.source:
            return None
        return find_build(name, package.version, self.os, package.cuda, self.processor)

    @property
    def torch_pins(self) -> dict[str, str]:
        """The version of torch that each library was compiled against, by the catalogue."""
        builds = {name: self.build(name) for name in self.with_gpu_code}
        return {
            name: build.pins["torch"] for name, build in builds.items() if build and "torch" in build.pins
        }

    def fit(self, name: str, cc: Capability, card: str = "") -> Fit:
        """From the installed files where they can be scanned, else from the catalogue."""
        host = Host(cc, self.os, self.driver, self.cuda, self.processor, card)
        if name == "torch":
            host = host._replace(torch_cuda=self.packages[name].cuda)
        if name not in self._scans and not self.is_elsewhere:
            torch = self.packages.get("torch")
            self._scans[name] = installed_code(
                name, self.interpreter.search_path, torch.cuda if torch else None
            )
        if code := self._scans.get(name):
            return runs_on(code, host, environ)
        build = self.build(name)
        return runs_on(build, host) if build else entry_runs_on(name, self.versions[name], host)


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

"""Downloads wheels for a described machine. uv resolves, and pip fetches, which uv cannot do."""

from __future__ import annotations

import os
import re
import sys
import tarfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.tags import mac_platforms
from packaging.version import Version

from pytest_gpumatrix._core.hardware import Machine

from ..._base import UserError
from ..._base.config import read_toml
from ..stacks import Pins, StackError, Uv, pin_line, run_tool

_LEGACY_BACKEND = ("setuptools", "wheel")
#: scikit-build-core asks for these during a build, where the machine has none of its own.
_CMAKE_TOOLS = ("cmake", "ninja")


@dataclass(frozen=True)
class Downloader:
    folder: Path
    machine: Machine
    python: str
    uv: Uv

    def add_requirements(self, lines: Iterable[str]) -> None:
        """With all that they depend on."""
        self.add_pins(self.uv.resolve(lines, prefer={}))

    def add_pins(self, pins: Pins) -> None:
        lines = {name: pin_line(name, pin) for name, pin in pins.items()}
        described = self.uv.describe(lines.values()) if lines else []
        sources = [entry for entry in described if "sdist" in entry and not entry.get("wheels")]
        for entry in sources:
            self._add_source(entry["name"], lines.pop(entry["name"]))
        if lines:
            platforms = [f"--platform={tag}" for tag in _platform_tags(self.machine)]
            self._pip(lines.values(), "--only-binary=:all:", f"--python-version={self.python}", *platforms)

    def add_build_tools(self, project: Path) -> None:
        """What building this source folder needs."""
        pyproject = project / "pyproject.toml"
        tables = read_toml(pyproject) if pyproject.is_file() else {}
        needs = tables.get("build-system", {}).get("requires", _LEGACY_BACKEND)
        uses_cmake = any("scikit-build" in need.replace("_", "-") for need in needs)
        # A build's requirements come from the user's own sources, and not from the stack's options.
        replace(self, uv=replace(self.uv, options=())).add_requirements([*needs, *_CMAKE_TOOLS * uses_cmake])

    def _add_source(self, name: str, line: str) -> None:
        with self.uv.workspace.scratch() as scratch:
            replace(self, folder=scratch)._pip([line], f"--no-binary={name}")
            (archive,) = scratch.iterdir()
            (scratch / "pyproject.toml").write_bytes(_pyproject_of(archive))
            self.add_build_tools(scratch)
            (self.folder / archive.name).write_bytes(archive.read_bytes())

    def _pip(self, lines: Iterable[str], *flags: str) -> None:
        with self.uv.workspace.scratch() as scratch:
            wanted = scratch / "wanted.txt"
            wanted.write_text("\n".join([*self.uv.options, *lines]), encoding="utf-8")
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--progress-bar=off", *flags]
            command += [f"--find-links={link}" for link in self.uv.links]
            command += [f"--dest={self.folder}", f"--requirement={wanted}"]
            env = {**os.environ, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
            try:
                run_tool(command, "a download failed", env=env, progress=self.uv.progress)
            except StackError as error:
                if "No module named pip" in error.setback.detail:
                    raise UserError("this needs pip, which the `matrix` extra brings") from None
                raise


def _pyproject_of(archive: Path) -> bytes:
    """Empty for an sdist that has none."""
    top_level = re.compile(r"[^/]+/pyproject\.toml")
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            return b"".join(map(zipped.read, filter(top_level.fullmatch, zipped.namelist())))
    with tarfile.open(archive) as tar:
        member = next((entry for entry in tar if top_level.fullmatch(entry.name)), None)
        file = tar.extractfile(member) if member else None
        return file.read() if file else b""


def _platform_tags(machine: Machine) -> Sequence[str]:
    """pip takes only the tags that it is given."""
    if machine.os == "windows":
        return ["win_amd64" if machine.processor == "x86_64" else "win_arm64"]
    if machine.os == "macos":
        return list(mac_platforms((15, 0), "arm64" if machine.processor == "aarch64" else machine.processor))
    minors = range(Version(machine.glibc or "2.28").minor, 4, -1)
    names = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014", "linux"]
    return [f"{name}_{machine.processor}" for name in names]

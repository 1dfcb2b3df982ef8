"""Resolves and installs a stack's packages with uv, from the sources of the user's pip."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..._base.config import read_toml
from ..._base.index import PipSettings, read_pip_settings
from ..._base.uv import as_url, find_uv, left_out, source_flags, source_variables, write_lines
from .process import run_tool
from .setbacks import StackError
from .workspace import Progress, Workspace

#: Canonical name -> version, or `@ URL` for what comes from no index.
Pins = dict[str, str]


def pin_line(name: str, pin: str) -> str:
    # `==2.7.1` would also take 2.7.1+cpu.
    return f"{name} {pin}" if pin.startswith("@") else f"{name}==={pin}"


def package_sources(workspace: Workspace) -> PipSettings:
    if workspace.wheelhouse:
        return PipSettings(no_index=True, find_links=(str(workspace.wheelhouse),))
    return read_pip_settings()


@dataclass(frozen=True)
class Uv:
    workspace: Workspace
    sources: PipSettings
    python: str  # an interpreter, or a version that is not installed
    platform: str | None = None  # None is this machine's
    links: tuple[str, ...] = ()  # more find-links
    options: tuple[str, ...] = ()  # option lines of a requirements file
    env: Mapping[str, str] = field(default_factory=dict)
    progress: Progress | None = None

    def resolve(
        self,
        lines: Iterable[str],
        *flags: str,
        limits: Iterable[str] = (),
        prefer: Pins,
        without: Sequence[str] = (),
    ) -> Pins:
        with self.workspace.scratch() as scratch:
            # uv keeps the versions that its output file already has, where it can.
            preferred = [f"{name}=={pin}" for name, pin in prefer.items() if not pin.startswith("@")]
            output = write_lines(scratch / "pins.txt", preferred)
            write_lines(scratch / "wanted.in", [*self.options, *lines])
            write_lines(scratch / "limits.in", limits)
            words = ["compile", "wanted.in", "-o", output.name, "-c", "limits.in"]
            words += [f"--constraint={as_url(place)}" for place in self.sources.constraints]
            if without:
                write_lines(scratch / "without.in", map(left_out, without))
                words += ["--override", "without.in"]
            plain = ["--quiet", "--no-header", "--no-annotate"]
            self._pip([*words, *plain, *flags], "the versions do not resolve", scratch)
            found = map(Requirement, filter(None, output.read_text(encoding="utf-8").splitlines()))
        return {
            canonicalize_name(pin.name): f"@ {pin.url}" if pin.url else next(iter(pin.specifier)).version
            for pin in found
        }

    def describe(self, lines: Iterable[str]) -> list[dict[str, Any]]:
        """The name and files of each requirement, as the entries of a pylock.toml."""
        with self.workspace.scratch() as scratch:
            write_lines(scratch / "wanted.in", [*self.options, *lines])
            words = ["compile", "wanted.in", "--quiet", "--no-deps", "-o", "pylock.toml"]
            self._pip(words, "a package's metadata cannot be read", scratch)
            return list(read_toml(scratch / "pylock.toml", limit=2**26).get("packages", []))

    def install(self, lines: Iterable[str], *flags: str | Path) -> None:
        with self.workspace.scratch() as scratch:
            write_lines(scratch / "wanted.in", [*self.options, *lines])
            self._pip(["install", "-r", "wanted.in", *flags], "a package does not install", scratch)

    def run(self, words: Sequence[str | Path], what: str, cwd: Path | None = None) -> str:
        offline = ["--offline"] if self.workspace.wheelhouse else []
        command = [find_uv(), "--color=never", *offline, *words]
        return run_tool(command, what, env=self._variables(), cwd=cwd, progress=self.progress)

    def _pip(self, words: Sequence[str | Path], what: str, cwd: Path) -> None:
        is_version = re.fullmatch(r"[\d.]+", self.python)
        target = ["--python", sys.executable, "--python-version"] if is_version else ["--python"]
        platform = ["--python-platform", self.platform] if self.platform else []
        command = ["pip", *words, *target, self.python, *platform, *self._source_flags()]
        try:
            self.run(command, what, cwd)
        except StackError as error:
            # Offline, or for a build that imports torch, the environment's own build tools may do.
            if not re.search(r"build-system\.requires|setup\.py|build backend", error.setback.detail):
                raise
            try:
                self.run([*command, "--no-build-isolation"], what, cwd)
            except StackError:
                raise error from None

    def _source_flags(self) -> list[str]:
        """uv passes over these two options in a requirements file."""
        hosts = [line.split()[-1] for line in self.options if line.startswith("--trusted-host")]
        sources = replace(self.sources, trusted_hosts=(*self.sources.trusted_hosts, *hosts))
        early = ["--prerelease=allow"] if "--pre" in self.options else []
        return ["--no-sources", *source_flags(sources, self.links), *early]

    def _variables(self) -> dict[str, str]:
        folder = _cache_beside(self.workspace)
        return ({"UV_CACHE_DIR": folder} if folder else {}) | source_variables(self.sources) | dict(self.env)


@cache
def _cache_beside(workspace: Workspace) -> str | None:
    """Environments share files through links into uv's cache, and links do not cross file systems."""
    try:
        usual = Path(
            run_tool([find_uv(), "--color=never", "cache", "dir"], "uv does not run").splitlines()[-1]
        )
    except StackError as error:  # no stack has had a say yet
        raise StackError("machine", str(error), error.setback.detail) from None
    nearest = next(folder for folder in (usual.absolute(), *usual.absolute().parents) if folder.exists())
    if nearest.stat().st_dev == workspace.part("envs").stat().st_dev and os.access(nearest, os.W_OK):
        return None
    return str(workspace.part("uv-cache"))

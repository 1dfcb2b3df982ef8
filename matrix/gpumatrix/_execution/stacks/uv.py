"""Drives uv with the user's pip settings, which uv does not read by itself."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..._base.config import read_toml
from ..._base.index import PYPI, PipSettings, local_path, read_pip_settings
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


@cache
def find_uv() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        if program := shutil.which("uv"):
            return program
        raise ModuleNotFoundError("uv", name="uv") from None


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
            output = _write(scratch / "pins.txt", preferred)
            _write(scratch / "wanted.in", [*self.options, *lines])
            _write(scratch / "limits.in", limits)
            words = ["compile", "wanted.in", "-o", output.name, "-c", "limits.in"]
            words += [f"--constraint={_as_url(place)}" for place in self.sources.constraints]
            if without:  # an override whose marker never holds drops a package and its dependencies
                _write(scratch / "without.in", (f"{name} ; sys_platform == 'never'" for name in without))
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
            _write(scratch / "wanted.in", [*self.options, *lines])
            words = ["compile", "wanted.in", "--quiet", "--no-deps", "-o", "pylock.toml"]
            self._pip(words, "a package's metadata cannot be read", scratch)
            return list(read_toml(scratch / "pylock.toml", limit=2**26).get("packages", []))

    def install(self, lines: Iterable[str], *flags: str | Path) -> None:
        with self.workspace.scratch() as scratch:
            _write(scratch / "wanted.in", [*self.options, *lines])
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
        flags = ["--no-sources", "--index-strategy", "unsafe-best-match"]  # as pip chooses among indexes
        flags += ["--no-index"] if self.sources.no_index else []
        flags += [f"--find-links={place}" for place in _present([*self.links, *self.sources.find_links])]
        return flags + [f"--allow-insecure-host={host}" for host in self.sources.trusted_hosts]

    def _variables(self) -> dict[str, str]:
        """Index URLs go here, since anybody can read a command line and they may hold a password."""
        sources = self.sources
        extra = _present(sources.extra_index_urls)
        settings = {
            "UV_DEFAULT_INDEX": None if sources.index_url == PYPI else _as_url(sources.index_url),
            "UV_INDEX": " ".join(extra),
            "UV_CACHE_DIR": _cache_beside(self.workspace),
            "UV_HTTP_TIMEOUT": str(max(round(sources.timeout), 30)),
            "SSL_CERT_DIR" if os.path.isdir(sources.cert or "") else "SSL_CERT_FILE": sources.cert,
            "SSL_CLIENT_CERT": sources.client_cert,
            "ALL_PROXY": sources.proxy,
        }
        variables = {name: value for name, value in settings.items() if value} | dict(os.environ)
        for name in ("PYTHONPATH", "UV_SYSTEM_PYTHON", "UV_TORCH_BACKEND", "UV_PYTHON"):
            variables.pop(name, None)
        return variables | dict(self.env)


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


def _as_url(place: str) -> str:
    """uv runs in another folder, and splits some values at spaces."""
    return place if "://" in place else Path(os.path.abspath(place)).as_uri()


def _present(places: Iterable[str]) -> list[str]:
    """pip passes over a local source that is missing, and uv stops."""
    return [_as_url(place) for place in places if (path := local_path(place)) is None or path.exists()]


def _write(file: Path, lines: Iterable[str]) -> Path:
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return file

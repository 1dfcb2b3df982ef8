"""The dependencies that a package's source names when it is only read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...._base import UserError, remember, remembered
from ...._base.config import SetupFiles, Wanted, read_project
from ...._base.resolving import Pin, Platform


class Source(NamedTuple):
    name: str
    version: str  # empty for a folder or a repository
    requires: list[str]
    is_whole: bool  # a build would find no others
    sha256: str | None = None  # of its archive, once uv has chosen it


class KnownSources:
    """What was read of source archives, kept so that uv needs no further round for them next time."""

    def __init__(self, key: object) -> None:
        self._key = key
        self.by_release = {s[:2]: s for s in map(Source._make, remembered("sources", key, None) or ())}
        self._unproved = set(self.by_release)  # an earlier run read these, perhaps from other files

    def for_uv(self) -> list[dict[str, object]]:
        sources = self.by_release.values()
        return [{"name": s.name, "version": s.version, "requires-dist": s.requires} for s in sources]

    def forget_unproved(self, pins: Iterable[Pin] | None = None) -> bool:
        """All of them, or those of which uv has now chosen another file. Tells whether there were any."""
        hashes = {(pin.name, pin.version): pin.sha256 for pin in pins or ()}
        doubted = {
            k
            for k in self._unproved
            if pins is None or hashes.get(k, "") not in ("", self.by_release[k].sha256)
        }
        self.by_release = {key: source for key, source in self.by_release.items() if key not in doubted}
        self._unproved -= doubted
        if fresh := (hashes.keys() & self.by_release.keys()) - self._unproved:
            self.by_release |= {key: self.by_release[key]._replace(sha256=hashes[key]) for key in fresh}
            remember("sources", self._key, [source for source in self.by_release.values() if source.sha256])
        return bool(doubted)


def read_source(folder: Path) -> Source:
    """Of a source archive that uv has unpacked."""
    try:
        stated = PathDistribution(folder)
        if not (stated.read_text("PKG-INFO") and stated.name):
            return Source(_package_name(SetupFiles(folder).name() or folder.name), "", [], False)
        eggs = [
            PathDistribution(egg) for depth in ("", "*/", "*/*/") for egg in folder.glob(f"{depth}*.egg-info")
        ]
        requires = stated.requires or (eggs[0].requires if eggs else None) or []
    except (UserError, UnicodeError):
        return Source(_package_name(folder.name), "", [], False)
    is_whole = bool(requires or eggs)  # old metadata leaves the dependencies out, and an egg-info has them
    if not is_whole and (declared := _declared_in(folder, [])):
        requires, is_whole = list(declared.lines), not declared.checkouts
    valid = list(_valid(requires))
    return Source(
        canonicalize_name(stated.name), stated.version, valid, is_whole and len(valid) == len(requires)
    )


def without_checkouts(wanted: Wanted, platform: Platform) -> tuple[Wanted, dict[str, Pin]]:
    """A folder adds its dependencies, unless a lock has them already. A repository is not fetched."""
    pins, waiting, seen = {}, list(wanted.checkouts), set()
    for checkout in waiting:
        if platform.holds(checkout.marker) and checkout not in seen:
            seen.add(checkout)
            name = _package_name(checkout.name or Path(checkout.location).name.removesuffix(".git"))
            folder, more = "" if checkout.git else checkout.location, None
            if (
                folder
                and not wanted.is_locked
                and (more := _declared_in(Path(folder), re.findall(r"[\w.-]+", checkout.extras)))
            ):
                wanted += replace(more, is_for_uv=False)
                waiting += more.checkouts
            pins[name] = Pin(name, "", "checkout", hides_needs=not (more or wanted.is_locked), folder=folder)
    return wanted, pins


def _declared_in(folder: Path, extras: list[str]) -> Wanted | None:
    """None where only a build would tell."""
    with suppress(UserError):
        has_files = any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))
        if has_files and not (wanted := read_project(folder, extras)).unaccounted:
            return wanted
    return None


def _package_name(text: str) -> str:
    return re.sub(r"[^a-z\d]+", "-", text.lower()).strip("-") or "project"


def _valid(lines: list[str]) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement):
            yield str(Requirement(line))

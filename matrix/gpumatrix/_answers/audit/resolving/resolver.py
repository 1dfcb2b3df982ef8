"""Resolves as pip would, though nothing may be built and some packages cannot be had."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pytest_gpumatrix._core.facts import in_range, library_of

from ...._base import RunError, UserError
from ...._base.config import Wanted
from ...._base.index import IndexFile, PipSettings, Unreachable, list_files, shown
from ...._base.uv import OUT_OF_REACH, gist
from .attempt import Attempt, Outcome, StandIn, compile_pins
from .first_attempt import first_attempt, out_of_reach
from .memory import remembered
from .pins import Pin, Platform, Resolution
from .sources import Source, read_sdist
from .torch_index import is_torch_index, labelled_pins, replace_torch_index, tie_labels

_MOST_ROUNDS = 60
#: uv's two ways to name a package, with its version, that has files for other platforms only.
_NOT_FOR_THE_PLATFORM = (
    r"([\w.-]+)(?:\[\S*\])?(?:\{[^}]*\})?(\S*) ha(?:s|ve) no wheels with a matching platform",
    r"Wheels are available for `([\w.-]+)` \(v(\S+)\) on the following platform",
)


class Unsatisfiable(UserError):
    """The message is uv's reason."""

    def __init__(self, complaint: str) -> None:
        super().__init__(gist(complaint))
        self.complaint = " ".join(complaint.split())
        #: Every word that could be a package's name. A hint of which pins to loosen, and no more.
        self.named: set[str] = set(map(canonicalize_name, re.findall(r"[A-Za-z](?:[\w.-]*\w)?", complaint)))


@dataclass
class Resolver:
    """One serves all platforms, side by side."""

    settings: PipSettings
    progress: Callable[[str], None]
    # What one resolution has learned, which spares the next ones a round or a wait each.
    torch_index_is_silent: bool = False
    silent_urls: set[str] = field(default_factory=set)
    sources_found: dict[Platform, dict[tuple[str, str], StandIn]] = field(default_factory=dict)

    def resolve(self, wanted: Wanted, platform: Platform) -> Resolution:
        """Raises `Unsatisfiable`."""
        attempt = first_attempt(wanted, platform, self.settings, self.silent_urls)
        found = self.sources_found.setdefault(platform, {})
        attempt.stand_ins |= found
        try:
            return _Search(self, attempt, platform).run()
        finally:
            found |= {key: each for key, each in attempt.stand_ins.items() if each.pin.kind == "source"}


class _Search:
    def __init__(self, resolver: Resolver, attempt: Attempt, platform: Platform) -> None:
        self._resolver, self._attempt, self._platform = resolver, attempt, platform
        self._without_torch_index = False
        self._listings: dict[str, list[IndexFile]] = {}

    def run(self) -> Resolution:
        attempt = self._attempt
        for _ in range(_MOST_ROUNDS):
            if self._resolver.torch_index_is_silent:
                self._without_torch_index |= replace_torch_index(attempt, self._platform)
            outcome = compile_pins(attempt, self._platform)
            try:
                if self._offer_sources(outcome):
                    continue
                if outcome.pins is not None and not self._learn_needs(outcome.pins):
                    pins = {n: self._as_installed(p) for n, p in (outcome.pins | attempt.set_aside).items()}
                    return Resolution(pins, attempt.sources, without_torch_index=self._without_torch_index)
            except Unreachable as error:
                return self._exact_pins(str(error))
            if outcome.pins is not None or self._set_aside_unavailable(outcome.complaint):
                continue
            if re.search(OUT_OF_REACH, outcome.complaint):
                place = re.search(r"https?://[^\s`)]+", outcome.complaint)
                cause = gist(outcome.complaint).removeprefix("cause: ")
                return self._exact_pins(f"{place[0] if place else 'the index'} cannot be reached: {cause}")
            if "No solution found" in outcome.complaint:
                raise Unsatisfiable(outcome.complaint)
            raise RunError(f"uv could not resolve the requirements: {gist(outcome.complaint)}")
        raise RunError(f"more than {_MOST_ROUNDS} packages have no wheel for {self._platform.os}")

    def _as_installed(self, pin: Pin) -> Pin:
        """Adds what uv was not told: that dependencies went unread, or that pip would build the package."""
        attempt = self._attempt
        if "--no-deps" not in attempt.flags and not self._needs_were_read(pin):
            pin = replace(pin, hides_needs=True)
        if pin.kind == "wheel" and attempt.is_built_from_source(pin.name):
            return replace(pin, kind="source")
        return pin

    def _needs_were_read(self, pin: Pin) -> bool:
        if pin.name in self._attempt.set_aside:
            return pin.kind == "checkout" and not pin.hides_needs
        return pin.kind != "source" or self._source(pin).is_whole

    def _offer_sources(self, outcome: Outcome) -> bool:
        """Lets uv take the releases without a wheel that pip would take. Tells whether there were any."""
        stand_ins, before = self._attempt.stand_ins, len(self._attempt.stand_ins)
        for name, versions in outcome.passed_over.items():
            taken = (outcome.pins or {}).get(name)
            newer = (
                v for v in versions if not (taken and taken.version) or Version(v) > Version(taken.version)
            )
            for version in newer:
                if (name, version) not in stand_ins and (sdist := self._only_sdist(name, version)):
                    pin = Pin(name, version, "source", *sdist)
                    is_likely = version == versions[0]  # reading its dependencies now spares a round
                    stand_ins[name, version] = StandIn(pin, self._needs(pin) if is_likely else None)
        return len(stand_ins) > before

    def _learn_needs(self, pins: dict[str, Pin]) -> bool:
        """Of the sources that were taken. Tells whether any has dependencies that uv did not know of."""
        stand_ins = self._attempt.stand_ins
        unread = [each.pin for each in stand_ins.values() if each.needs is None and each.pin in pins.values()]
        stand_ins |= {(pin.name, pin.version): StandIn(pin, self._needs(pin)) for pin in unread}
        return any(stand_ins[pin.name, pin.version].needs for pin in unread)

    def _needs(self, pin: Pin) -> list[str]:
        return self._source(pin).requires

    def _source(self, pin: Pin) -> Source:
        entry = library_of(pin.name)
        if entry and not entry.exists_on(self._platform.os):
            return Source([], False)
        return read_sdist(pin.url, pin.sha256, self._attempt.sources)

    def _only_sdist(self, name: str, version: str) -> tuple[str, str | None] | None:
        """The URL and hash of a release's sdist, if the platform has no wheel of it."""
        sources = self._attempt.sources
        if name in self._attempt.ties:
            sources = replace(sources, index_url=self._attempt.ties[name], extra_index_urls=(), find_links=())

        def find() -> tuple[str, str | None] | None:
            if name not in self._listings:
                self._listings[name] = list_files(name, sources)
            files = [file for file in self._listings[name] if file.version == Version(version)]
            python = f"{self._platform.python}.99"
            sdists = [f for f in files if not f.tags and in_range(python, f.requires_python or "")]
            if not sdists or self._platform.best_wheel(file.filename for file in files if file.tags):
                return None
            return shown(sdists[0].url), sdists[0].sha256

        key = (name, version, self._platform, sources, str(datetime.date.today()))
        found = remembered("releases", key, find)
        return (found[0], found[1]) if found else None

    def _set_aside_unavailable(self, complaint: str) -> bool:
        """Sets aside what cannot be had, so that the rest still resolves. Tells whether there was any."""
        attempt, flat = self._attempt, " ".join(complaint.split())
        if re.search(OUT_OF_REACH, flat):
            if (direct := re.search(r"`([\w.-]+) @ (\S+?)`", flat)) and direct[1] not in attempt.set_aside:
                attempt.set_aside[direct[1]] = out_of_reach(direct[1], direct[2])
                self._resolver.silent_urls.add(shown(direct[2]))
                return True
            if any(map(is_torch_index, re.findall(r"https?://\S+", flat))):
                self._without_torch_index = replace_torch_index(attempt, self._platform)
                self._resolver.torch_index_is_silent = True
                return self._without_torch_index
            return False
        if any(pin in flat for pin in labelled_pins(attempt).values()) and tie_labels(attempt):
            return True
        for name in set(re.findall(r"Wheels are required for `([\w.-]+)`", flat)) - attempt.set_aside.keys():
            attempt.set_aside[name] = Pin(name, "", "unseen", problem="it has no wheel, only its source")
            return True
        by_url = re.search(r"`([\w.-]+) @ \S+?`.*Building source distributions", flat)
        if by_url and by_url[1] not in attempt.set_aside:
            problem = "another package asks for its source by an address"
            attempt.set_aside[by_url[1]] = Pin(by_url[1], "", "unseen", problem=problem)
            return True
        lacking = [found for pattern in _NOT_FOR_THE_PLATFORM for found in re.findall(pattern, flat)]
        for name, version in lacking:
            if name not in attempt.set_aside and not name[0].isdigit():
                exact = version.removeprefix("==") if re.fullmatch(r"(==)?\d[^,*]*", version) else ""
                os, processor, _ = self._platform
                problem = f"it has no wheel for {os} on {processor}, so the installation fails"
                attempt.set_aside[name] = Pin(name, exact, "absent", problem=problem)
                return True
        return False

    def _exact_pins(self, why: str) -> Resolution:
        pins = {}
        for need in map(Requirement, self._attempt.lines):
            if exact := re.fullmatch(r"===?([^,*]+)", str(need.specifier)):
                name = canonicalize_name(need.name)
                pins[str(name)] = Pin(name, exact[1], "unseen", problem="its index cannot be reached")
        return Resolution(pins | self._attempt.set_aside, self._attempt.sources, why, is_out_of_reach=True)

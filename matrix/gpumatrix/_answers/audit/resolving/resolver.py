"""Resolves as pip would, though nothing may be built and some packages cannot be had."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from pytest_gpumatrix._core.facts import in_range, library_of

from ...._base import RunError, UserError
from ...._base.config import Wanted, requirement_name
from ...._base.index import IndexFile, PipSettings, Unreachable, list_files, shown
from ...._base.uv import OUT_OF_REACH, gist
from .attempt import Attempt, Outcome, StandIn, compile_pins, with_options
from .memory import remembered
from .pins import Pin, Platform, Resolution, file_in
from .sources import read_folder, read_sdist
from .torch_index import is_torch_index, labelled_pins, replace_torch_index, tie_labels

_MOST_ROUNDS = 60


class Unsatisfiable(UserError):
    """The message is uv's reason."""

    def __init__(self, complaint: str) -> None:
        super().__init__(gist(complaint))
        self.complaint = " ".join(complaint.split())


@dataclass
class Resolver:
    """One serves all platforms, side by side."""

    settings: PipSettings
    progress: Callable[[str], None]
    torch_index_is_silent: bool = False

    def resolve(self, wanted: Wanted, platform: Platform) -> Resolution:
        """Raises `Unsatisfiable`."""
        attempt = _first_attempt(wanted, platform, self.settings)
        return _Search(self, attempt, platform).run()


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
                    pins = outcome.pins | attempt.set_aside
                    return Resolution(pins, attempt.sources, without_torch_index=self._without_torch_index)
            except Unreachable as error:
                return self._exact_pins(str(error))
            if outcome.pins is not None or self._get_around(outcome.complaint):
                continue
            if re.search(OUT_OF_REACH, outcome.complaint):
                place = re.search(r"https?://[^\s`)]+", outcome.complaint)
                cause = gist(outcome.complaint).removeprefix("cause: ")
                return self._exact_pins(f"{place[0] if place else 'the index'} cannot be reached: {cause}")
            if "No solution found" in outcome.complaint:
                raise Unsatisfiable(outcome.complaint)
            raise RunError(f"uv could not resolve the requirements: {gist(outcome.complaint)}")
        raise RunError(f"more than {_MOST_ROUNDS} packages have no wheel for {self._platform.os}")

    def _offer_sources(self, outcome: Outcome) -> bool:
        """Lets uv take the releases without a wheel that pip would take. Tells whether there were any."""
        stand_ins, before = self._attempt.stand_ins, len(self._attempt.stand_ins)
        for name, versions in outcome.passed_over.items():
            taken = (outcome.pins or {}).get(name)
            for version in dict.fromkeys(versions):
                is_wanted = not (taken and taken.version and Version(version) <= Version(taken.version))
                if (
                    is_wanted
                    and (name, version) not in stand_ins
                    and (sdist := self._only_sdist(name, version))
                ):
                    pin = Pin(name, version, "source", *sdist)
                    # The first is the likeliest to be taken, and reading it now spares a round.
                    stand_ins[name, version] = StandIn(
                        pin, self._needs(pin) if version == versions[0] else None
                    )
        return len(stand_ins) > before

    def _learn_needs(self, pins: dict[str, Pin]) -> bool:
        """Of the sources that were taken. Tells whether any has dependencies that uv did not know of."""
        stand_ins = self._attempt.stand_ins
        unread = [each.pin for each in stand_ins.values() if each.needs is None and each.pin in pins.values()]
        stand_ins |= {(pin.name, pin.version): StandIn(pin, self._needs(pin)) for pin in unread}
        return any(stand_ins[pin.name, pin.version].needs for pin in unread)

    def _needs(self, pin: Pin) -> list[str]:
        entry = library_of(pin.name)
        if entry and not entry.exists_on(self._platform.os):
            return []
        return read_sdist(pin.url, pin.sha256, self._attempt.sources).requires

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

    def _get_around(self, complaint: str) -> bool:
        """Sets aside what cannot be had, so that the rest still resolves. Tells whether there was any."""
        attempt, flat = self._attempt, " ".join(complaint.split())
        if re.search(OUT_OF_REACH, flat):
            if (direct := re.search(r"`([\w.-]+) @ (\S+?)`", flat)) and direct[1] not in attempt.set_aside:
                problem = f"{shown(direct[2])} cannot be reached"
                attempt.set_aside[direct[1]] = Pin(
                    direct[1], _version_in(direct[2]), "unseen", problem=problem
                )
                return True
            if any(map(is_torch_index, re.findall(r"https?://\S+", flat))):
                self._without_torch_index = replace_torch_index(attempt, self._platform)
                self._resolver.torch_index_is_silent = True
                return self._without_torch_index
            return False
        if any(f"no version of {name}==" in flat for name in labelled_pins(attempt)) and tie_labels(attempt):
            return True
        for name in set(re.findall(r"Wheels are required for `([\w.-]+)`", flat)) - attempt.set_aside.keys():
            attempt.set_aside[name] = Pin(name, "", "unseen", problem="it has no wheel, only its source")
            return True
        lacking = re.findall(
            r"([\w.-]+)(?:\[\S*\])?(?:\{[^}]*\})?(\S*) ha(?:s|ve) no wheels with a matching platform", flat
        )
        lacking += re.findall(
            r"Wheels are available for `([\w.-]+)` \(v(\S+)\) on the following platform", flat
        )
        for name, version in lacking:
            if name not in attempt.set_aside and not name[0].isdigit():
                exact = version.removeprefix("==") if re.fullmatch(r"(==)?\d[^,*]*", version) else ""
                attempt.set_aside[name] = _absent(name, exact, self._platform)
                return True
        return False

    def _exact_pins(self, why: str) -> Resolution:
        pins = {}
        for need in map(Requirement, self._attempt.lines):
            if exact := re.fullmatch(r"===?([^,*]+)", str(need.specifier)):
                name = canonicalize_name(need.name)
                pins[str(name)] = Pin(name, exact[1], "unseen", problem="its index cannot be reached")
        return Resolution(pins | self._attempt.set_aside, self._attempt.sources, why, is_out_of_reach=True)


def _first_attempt(wanted: Wanted, platform: Platform, settings: PipSettings) -> Attempt:
    set_aside = {}
    waiting, seen = list(wanted.checkouts), set()
    while waiting:
        checkout = waiting.pop()
        if not platform.holds(checkout.marker) or checkout.location in seen:
            continue
        seen.add(checkout.location)
        name = canonicalize_name(checkout.name or Path(checkout.location).name.removesuffix(".git"))
        doubt = "it is built from a repository, which is not fetched"
        if not checkout.git:
            more, doubt = read_folder(Path(checkout.location), re.findall(r"[\w.-]+", checkout.extras))
            wanted += Wanted(is_locked=True) if wanted.is_locked else more
            waiting += [] if wanted.is_locked else more.checkouts
        set_aside[str(name)] = Pin(name, "", "checkout", problem=doubt)
    needs = [need for need in map(Requirement, wanted.lines) if platform.holds(need.marker)]
    set_aside |= {pin.name: pin for pin in _not_for_uv(needs, platform)}
    for need in needs:
        need.marker = None
    lines = [str(need) for need in needs if canonicalize_name(need.name) not in set_aside]
    named = set(map(requirement_name, lines))
    attempt = Attempt(
        lines,
        settings,
        ties={
            tie.package: tie.url for tie in wanted.ties if tie.package in named and platform.holds(tie.marker)
        },
        constraints=list(wanted.constraints),
        overrides=list(wanted.overrides),
        flags=["--no-deps"] if wanted.is_locked else [],
        set_aside={name: pin for name, pin in set_aside.items() if re.fullmatch(r"[a-z\d][a-z\d-]*", name)},
    )
    return with_options(attempt, wanted.options)


def _not_for_uv(needs: list[Requirement], platform: Platform) -> Iterator[Pin]:
    """A URL that leads to an sdist, or to another platform's wheel."""
    for need in needs:
        name = canonicalize_name(need.name)
        if need.url and not file_in(need.url).endswith(".whl"):
            yield Pin(name, _version_in(need.url), "source", need.url)
        elif need.url and not platform.best_wheel([need.url]):
            problem = f"{file_in(need.url)} is not for Python {platform.minor} on {platform.os}"
            yield Pin(name, _version_in(need.url), "absent", problem=problem)


def _absent(name: str, version: str, platform: Platform) -> Pin:
    problem = f"it has no wheel for {platform.os} on {platform.processor}, so the installation fails"
    return Pin(name, version, "absent", problem=problem)


def _version_in(url: str) -> str:
    file = file_in(url)
    try:
        return str((parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file))[1])
    except ValueError:
        return ""

"""Resolves as the project's installer would, though nothing may be built and some packages cannot be had."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from ...._base import UserError, remember, remembered
from ...._base.config import Unaccounted, Wanted, files_in_pylock
from ...._base.index import NotFound, PipSettings, Unreachable, probe, shown
from ...._base.resolving import Pin, Platform, Request, file_in, pin_of, pins_in_pylock
from ...._base.uv import gist, left_out
from .no_builds import Outcome, UvWithoutBuilds
from .sources import Source, read_source, without_checkouts
from .torch_index import from_catalogue, torch_places, with_labels_tied

_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Resolution:
    pins: dict[str, Pin]
    sources: PipSettings = field(repr=False)  # with the credentials for the pins' URLs
    #: Why it is not whole, so that it holds nothing but the exact pins.
    failure: str = ""
    is_out_of_reach: bool = False
    #: PyTorch's index did not answer, so the catalogue answered for it.
    without_torch_index: bool = False
    unaccounted: tuple[Unaccounted, ...] = ()


class Unsatisfiable(UserError):
    """The message is uv's reason."""

    def __init__(self, complaint: str) -> None:
        super().__init__(gist(complaint))
        self.complaint = " ".join(complaint.split())
        #: Every word that could be a package's name. A hint of which pins to loosen, and no more.
        self.named: set[str] = set(map(canonicalize_name, re.findall(r"[A-Za-z](?:[\w.-]*\w)?", complaint)))


class Resolver:
    """One serves all platforms, side by side."""

    def __init__(self, settings: PipSettings, progress: Callable[[str], None]) -> None:
        self.settings, self.progress = settings, progress
        self._uv: UvWithoutBuilds | None = None
        self._starting = threading.Lock()
        self._probed: dict[str, Unreachable | None] = {}

    def resolve(self, wanted: Wanted, platform: Platform) -> Resolution:
        """Raises `Unsatisfiable`."""
        wanted, checkouts = without_checkouts(wanted, platform)
        return _Search(self, Request(wanted, platform, self.settings).still_locked(), checkouts).run()

    @property
    def uv(self) -> UvWithoutBuilds:
        with self._starting:
            self._uv = self._uv or UvWithoutBuilds()
            return self._uv

    def problem_of(self, url: str, sources: PipSettings, must_exist: bool = False) -> str:
        """Why the URL cannot be reached; empty if it can."""
        if url not in self._probed:
            self._probed[url] = probe(url, sources)
        error = self._probed[url]
        return str(error) if error and (must_exist or not isinstance(error, NotFound)) else ""


class _Search:
    """Asks uv until it has an answer, or until nothing more can be told to it or set aside."""

    def __init__(self, resolver: Resolver, request: Request, checkouts: dict[str, Pin]) -> None:
        self._resolver, self._request = resolver, request
        self._set_aside = checkouts | dict(self._known_without_uv())  # uv sees neither these nor their needs
        self._placeholders: dict[Pin, list[str]] = {}
        self._has_catalogue = False
        self._key = request.platform, request.sources.indexes, request.sources.find_links
        kept = map(Source._make, remembered("sources", self._key, None) or ())
        self._sources = {source[:2]: source for source in kept}
        self._unproved = set(self._sources)  # read by an earlier run, and perhaps from another file

    def run(self) -> Resolution:
        # uv locks its projects for all systems at once. For others, doing so shows what a system lacks.
        modes, complaint = [self._request.wanted.is_for_uv, not self._request.wanted.is_for_uv], ""
        for _ in range(_MOST_ROUNDS):
            self._do_without_torch_index()
            outcome = self._compile(is_universal=modes[0])
            if outcome.status == 0:
                request = self._request
                pins = {
                    p.name: p
                    for p in pins_in_pylock(outcome.packages, request.platform, outcome.folder, request.files)
                }
                if (
                    complaint
                    and modes[0]
                    and not any(_lacks_the_system(p, pins, request.platform) for p in outcome.packages)
                ):
                    raise Unsatisfiable(complaint)
                if tied := request.with_ties_of(pins):
                    self._request = tied
                elif self._sources_hold(pins):
                    return self._resolution(pins)
            elif outcome.sources:
                if not self._read_sources(outcome):
                    return self._exact_pins(
                        f"a source must be built to resolve them: {gist(outcome.complaint)}"
                    )
            elif outcome.status != 1:
                if failure := self._set_aside_silent(outcome):
                    return self._exact_pins(failure)
            elif tied := with_labels_tied(self._request):
                self._request = tied
            elif self._unproved:
                self._forget(self._unproved)
            elif len(modes) > 1:
                modes, complaint = modes[1:], outcome.complaint
            elif failure := next((why for _, why in self._request.refusals()), "") or self._silent_index():
                return self._exact_pins(failure)
            else:
                raise Unsatisfiable(complaint)
        return self._exact_pins(f"they still did not resolve after {_MOST_ROUNDS} sources were read")

    def _known_without_uv(self) -> Iterator[tuple[str, Pin]]:
        """The files that a lock names, and the URLs that uv could only refuse."""
        request = self._request
        for name, need in request.needs:
            locked = [file for file in request.files.get(name, ()) if file.url]
            if request.wanted.is_locked and locked:
                version = locked[0].version or _version_in(locked[0].url)
                yield (
                    name,
                    pin_of(name, version, [(file.url, file.hash) for file in locked], request.platform),
                )
            elif need.url:
                pin = pin_of(name, _version_in(need.url), [(need.url, "")], request.platform)
                if pin.kind == "absent" or not pin.version:
                    yield name, replace(pin, hides_needs=not request.wanted.is_locked)

    def _compile(self, is_universal: bool) -> Outcome:
        wanted = self._request.wanted
        lines = tuple(str(need) for name, need in self._request.needs if name not in self._set_aside)
        if not lines:
            return Outcome(0, "", [], [], Path())
        read = [
            {"name": s.name, "version": s.version, "requires-dist": s.requires}
            for s in self._sources.values()
        ]
        request = self._request.changed(
            lines=lines,
            overrides=(*wanted.overrides, *map(left_out, self._set_aside)),
            settings=wanted.settings
            | {"dependency-metadata": [*wanted.settings.get("dependency-metadata", ()), *read]},
        )
        return self._resolver.uv.compile(request, self._placeholders, is_universal)

    def _read_sources(self, outcome: Outcome) -> bool:
        """Tells whether any was new."""
        before = len(self._sources) + len(self._set_aside)
        for source in map(read_source, outcome.sources):
            if source.version:
                self._sources[source[:2]] = source
            else:
                problem = "another package asks for its source by an address"
                self._set_aside[source.name] = Pin(
                    source.name, "", "unseen", problem=problem, hides_needs=True
                )
        return len(self._sources) + len(self._set_aside) > before

    def _sources_hold(self, pins: dict[str, Pin]) -> bool:
        """Whether what earlier runs read was read from the files that uv has chosen now."""
        chosen = {
            (pin.name, pin.version): pin for pin in pins.values() if (pin.name, pin.version) in self._sources
        }
        if other := {
            key for key in chosen.keys() & self._unproved if chosen[key].sha256 != self._sources[key].sha256
        }:
            self._forget(other)
            return False
        if fresh := {key for key in chosen.keys() - self._unproved if chosen[key].sha256}:
            self._sources |= {key: self._sources[key]._replace(sha256=chosen[key].sha256) for key in fresh}
            remember("sources", self._key, [source for source in self._sources.values() if source.sha256])
        return True

    def _forget(self, releases: set[tuple[str, str]]) -> None:
        self._sources = {key: source for key, source in self._sources.items() if key not in releases}
        self._unproved = self._unproved - releases

    def _do_without_torch_index(self) -> None:
        request = self._request
        is_needed = any(name not in self._set_aside for name, _ in request.needs)
        places = torch_places(request) if is_needed else []
        if (
            places
            and self._resolver.problem_of(places[0], request.sources)
            and (found := from_catalogue(request))
        ):
            (self._request, self._placeholders), self._has_catalogue = found, True

    def _set_aside_silent(self, outcome: Outcome) -> str:
        """After a fault of the machine or the network. Gives the failure, unless another try may help."""
        request, before = self._request, len(self._set_aside)
        for name, need in request.needs:
            if (
                need.url
                and name not in self._set_aside
                and (why := self._resolver.problem_of(need.url, request.sources, True))
            ):
                hides_needs = not request.wanted.is_locked
                self._set_aside[name] = Pin(
                    name, _version_in(need.url), "unseen", shown(need.url), None, why, hides_needs
                )
        if len(self._set_aside) > before:
            return ""
        if (why := self._silent_index()) or self._resolver.uv.do_without_cache():
            return why
        return f"uv could not resolve them: {gist(outcome.complaint)}"

    def _silent_index(self) -> str:
        request = self._request
        asked = {url: name for name, _ in request.needs for url in request.sources_of(name).indexes}
        pages = (*(f"{url.rstrip('/')}/{name}/" for url, name in asked.items()), *request.sources.find_links)
        return next(filter(None, (self._resolver.problem_of(page, request.sources) for page in pages)), "")

    def _resolution(self, pins: dict[str, Pin]) -> Resolution:
        request, placeholders = self._request, {(pin.name, pin.version): pin for pin in self._placeholders}
        for name, pin in pins.items():
            source = self._sources.get((name, pin.version))
            if "/placeholders/" in pin.url:
                pins[name] = placeholders[name, pin.version]
            elif source and not source.is_whole and not request.wanted.is_locked:
                pins[name] = replace(pin, hides_needs=True)
        refusals = list(request.refusals()) if pins else []
        unaccounted = [
            Unaccounted(shown(url), f"this index was not used: {why}", "Audit with its login.")
            for url, why in refusals
        ]
        if "--prefer-binary" in request.sources.options and any(
            pin.kind == "source" for pin in pins.values()
        ):
            unaccounted.append(
                Unaccounted("--prefer-binary", "pip may take an older wheel in place of a source")
            )
        pins |= self._set_aside
        unaccounted += request.unaccounted({name: pin.version for name, pin in pins.items()})
        return Resolution(pins, request.sources_with_ties, "", False, self._has_catalogue, tuple(unaccounted))

    def _exact_pins(self, why: str) -> Resolution:
        pins = {
            name: Pin(name, exact[1], "unseen", problem="it could not be resolved")
            for name, need in self._request.needs
            if (exact := re.fullmatch(r"===?([^,*]+)", str(need.specifier)))
        }
        return Resolution(pins | self._set_aside, self._request.sources_with_ties, why, is_out_of_reach=True)


def _lacks_the_system(package: dict[str, Any], pins: dict[str, Pin], platform: Platform) -> bool:
    """Whether it is needed here, and has no wheel for this system even with another Python."""
    urls = [url for url, _ in files_in_pylock(package)]
    others = (platform._replace(python=f"3.{minor}") for minor in range(8, 20))
    is_absent = package["name"] in pins and pins[package["name"]].kind == "absent"
    return is_absent and not any(other.best_wheel(urls) for other in others)


def _version_in(url: str) -> str:
    file = file_in(url)
    try:
        return str((parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file))[1])
    except ValueError:
        return ""

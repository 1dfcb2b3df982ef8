"""Resolves as the project's installer would, though nothing may be built and some packages cannot be had."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from ...._base import UserError, hash_on_disk
from ...._base.config import Unaccounted, Wanted, files_in_pylock
from ...._base.index import NotFound, PipSettings, Unreachable, probe, shown
from ...._base.resolving import HASH_MISMATCH, Pin, Platform, Request, file_in, pin_of, pins_in_pylock
from ...._base.uv import gist, left_out
from .no_builds import Outcome, UvWithoutBuilds
from .sources import KnownSources, read_source, without_checkouts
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
    #: False where pins are missing: after a failure, or on top of another environment.
    is_whole: bool = True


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
        self._sources = KnownSources((request.platform, request.sources.indexes, request.sources.find_links))

    def run(self) -> Resolution:
        # uv locks its projects for all systems at once. For others, doing so shows what a system lacks.
        is_universal, complaint = self._request.wanted.is_for_uv, None
        for _ in range(_MOST_ROUNDS):
            self._do_without_torch_index()
            request, outcome = self._request, self._compile(is_universal)
            if outcome.status == 0:
                chosen = pins_in_pylock(outcome.packages, request.platform, outcome.folder, request.files)
                pins = {pin.name: pin for pin in chosen}
                if complaint and is_universal and not _lacks_a_package(request.platform, pins, outcome):
                    raise Unsatisfiable(complaint)
                if tied := request.with_ties_of(pins):
                    self._request = tied
                elif not self._sources.forget_unproved(pins.values()):
                    return self._resolution(pins)
            elif outcome.sources:
                if not self._read_sources(outcome):
                    return self._exact_pins(f"a source would have to be built: {gist(outcome.complaint)}")
            elif outcome.status != 1:
                if failure := self._set_aside_silent(outcome):
                    return self._exact_pins(failure)
            elif tied := with_labels_tied(request):
                self._request = tied
            elif self._sources.forget_unproved():
                continue
            elif complaint is None:
                is_universal, complaint = not is_universal, outcome.complaint or "uv gave no reason"
            elif failure := next((why for _, why in request.refusals()), "") or self._silent_index():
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
                pin = pin_of(name, version, [(file.url, file.hash) for file in locked], request.platform)
                is_other = pin.sha256 and hash_on_disk(pin.url) not in (None, pin.sha256)
                yield name, Pin(name, version, "absent", problem=HASH_MISMATCH) if is_other else pin
            elif need.url:
                pin = pin_of(name, _version_in(need.url), [(need.url, "")], request.platform)
                if pin.kind == "absent" or not pin.version:
                    yield name, replace(pin, hides_needs=not request.wanted.is_locked)

    def _compile(self, is_universal: bool) -> Outcome:
        wanted = self._request.wanted
        lines = tuple(str(need) for name, need in self._request.needs if name not in self._set_aside)
        if not lines:
            return Outcome(0, "", [], [], Path())
        read = [*wanted.settings.get("dependency-metadata", ()), *self._sources.for_uv()]
        overrides = (*wanted.overrides, *map(left_out, self._set_aside))
        settings = wanted.settings | {"dependency-metadata": read}
        request = self._request.changed(lines=lines, overrides=overrides, settings=settings)
        return self._resolver.uv.compile(request, self._placeholders, is_universal)

    def _read_sources(self, outcome: Outcome) -> bool:
        """Tells whether any was new."""
        known, problem = self._sources.by_release, "another package asks for its source by an address"
        before = len(known) + len(self._set_aside)
        for source in map(read_source, outcome.sources):
            if source.version:
                known[source[:2]] = source
            else:
                self._set_aside[source.name] = Pin(source.name, "", "unseen", problem=problem)
        return len(known) + len(self._set_aside) > before

    def _do_without_torch_index(self) -> None:
        request = self._request
        places = torch_places(request) if dict(request.needs).keys() - self._set_aside.keys() else []
        is_silent = places and self._resolver.problem_of(places[0], request.sources)
        if is_silent and (found := from_catalogue(request)):
            (self._request, self._placeholders), self._has_catalogue = found, True

    def _set_aside_silent(self, outcome: Outcome) -> str:
        """After a fault of the machine or the network. Gives the failure, unless another try may help."""
        request, before = self._request, len(self._set_aside)
        for name, url in (
            (n, need.url) for n, need in request.needs if need.url and n not in self._set_aside
        ):
            if why := self._resolver.problem_of(url, request.sources, must_exist=True):
                pin = Pin(name, _version_in(url), "unseen", shown(url), problem=why)
                self._set_aside[name] = replace(pin, hides_needs=not request.wanted.is_locked)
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
            source = self._sources.by_release.get((name, pin.version))
            if "/placeholders/" in pin.url:
                pins[name] = placeholders[name, pin.version]
            elif source and not source.is_whole and not request.wanted.is_locked:
                pins[name] = replace(pin, hides_needs=True)
        unaccounted = [
            Unaccounted(shown(url), f"this index was not used: {why}", "Audit with its login.")
            for url, why in (request.refusals() if pins else ())
        ]
        if "--prefer-binary" in request.sources.options and any(p.kind == "source" for p in pins.values()):
            unaccounted.append(Unaccounted("--prefer-binary", "pip may take an older wheel, and no source"))
        pins |= self._set_aside
        unaccounted += request.unaccounted({name: pin.version for name, pin in pins.items()})
        return Resolution(
            pins,
            request.sources_with_ties,
            "",
            False,
            self._has_catalogue,
            tuple(unaccounted),
            not unaccounted,
        )

    def _exact_pins(self, why: str) -> Resolution:
        pins = {
            name: Pin(name, exact[1], "unseen", problem="it could not be resolved")
            for name, need in self._request.needs
            if (exact := re.fullmatch(r"===?([^,*]+)", str(need.specifier)))
        }
        return Resolution(
            pins | self._set_aside, self._request.sources_with_ties, why, is_out_of_reach=True, is_whole=False
        )


def _lacks_a_package(platform: Platform, pins: dict[str, Pin], outcome: Outcome) -> bool:
    """Whether one that is needed has no wheel for this system, even with another Python."""
    absent = (
        each for each in outcome.packages if each["name"] in pins and pins[each["name"]].kind == "absent"
    )
    others = [platform._replace(python=f"3.{minor}") for minor in range(8, 20)]
    return any(not any(other.best_wheel(dict(files_in_pylock(each))) for other in others) for each in absent)


def _version_in(url: str) -> str:
    file = file_in(url)
    try:
        return str((parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file))[1])
    except ValueError:
        return ""

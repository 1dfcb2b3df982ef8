"""Resolves as the project's installer would, though nothing may be built and some packages cannot be had."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from ...._base import UserError, gist, hash_on_disk, remember, remembered
from ...._base.config import CONDA_FIX, Unaccounted, Wanted, files_in_pylock, requirement_name
from ...._base.index import NotFound, PipSettings, list_files, probe, shown
from ...._base.resolving import HASH_MISMATCH, Pin, Platform, Request, pin_of, pins_in_pylock, version_in
from .no_builds import Outcome, UvWithoutBuilds
from .sources import NO_FILE, Source, read_source, telling, with_stand_ins, without_checkouts
from .torch_index import from_catalogue, torch_places, with_labels_tied

_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Resolution:
    pins: dict[str, Pin]
    sources: PipSettings = field(repr=False)  # with the credentials for the pins' URLs
    failure: str = ""  # why it holds nothing but the exact pins
    without_torch_index: bool = False  # that index did not answer, so the catalogue answered for it
    unaccounted: tuple[Unaccounted, ...] = ()


class Unsatisfiable(UserError):
    """The message is uv's reason."""

    def __init__(self, complaint: str) -> None:
        super().__init__(gist(complaint))
        #: Every word that could be a package's name. A hint of which pins to loosen, and no more.
        self.named: set[str] = set(map(canonicalize_name, re.findall(r"[A-Za-z](?:[\w.-]*\w)?", complaint)))


class Resolver:
    """One serves all platforms, side by side."""

    def __init__(self, settings: PipSettings, progress: Callable[[str], None]) -> None:
        self.settings, self.progress, self.probe = settings, progress, cache(probe)

    def resolve(self, wanted: Wanted, platform: Platform) -> Resolution:
        """Raises `Unsatisfiable`. pip runs after conda, and keeps its versions only where they will do."""
        if not wanted.conda:
            return self._resolve(wanted, platform, {}, {})
        try:
            first = self._resolve(Wanted(wanted.conda), platform, {}, {})
        except Unsatisfiable as error:
            doubt = Unaccounted("conda", f"no wheels stand for its packages: {error}", CONDA_FIX)
            first = Resolution({}, self.settings, unaccounted=(doubt,))
        lines = tuple(line for line in wanted.lines if line not in wanted.conda)
        wanted = replace(wanted, lines=lines, unaccounted=wanted.unaccounted + first.unaccounted)
        found = self._resolve(wanted, platform, first.pins, {})
        return replace(found, pins=first.pins | found.pins, failure=found.failure or first.failure)

    def _resolve(
        self, wanted: Wanted, platform: Platform, installed: dict[str, Pin], asked: dict[str, set[str]]
    ) -> Resolution:
        """`asked` are extras of folders. Each may bring packages that ask for more."""
        followed, checkouts = without_checkouts(wanted, platform, asked)
        request = Request(followed, platform, self.settings).still_locked()
        if request.tied_overrides and not wanted.is_locked:
            alone = request.changed(lines=request.tied_overrides, is_locked=True)
            request = request.with_overrides_from(_Search(self, alone, {}, {}).run().pins)
        found = (search := _Search(self, request, checkouts, installed)).run()
        folders = {name: pin for name, pin in checkouts.items() if pin.folder and not pin.hides_needs}
        if not folders or wanted.is_locked or found.failure:
            return found
        if (extras := search.extras_asked(found.pins, list(folders.values()))) is None:
            doubted = {name: replace(pin, hides_needs=True) for name, pin in folders.items()}
            return replace(found, pins=found.pins | doubted)
        more = asked | {name: asked.get(name, set()) | extras[name] for name in folders.keys() & extras}
        return found if more == asked else self._resolve(wanted, platform, installed, more)

    @cached_property
    def uv(self) -> UvWithoutBuilds:
        return UvWithoutBuilds()


class _Search:
    """Asks uv until it has an answer, or until nothing more can be told to it or set aside."""

    def __init__(
        self, resolver: Resolver, request: Request, checkouts: dict[str, Pin], installed: dict[str, Pin]
    ) -> None:
        self._resolver, self._request, self._installed = resolver, request, installed
        self._set_aside = checkouts | dict(self._known_without_uv())  # uv sees neither these nor their needs
        self._request = request.adding(excluded=self._set_aside)
        # Each source costs a round, so those of an earlier run are tried first. Their hashes must hold.
        self._key = request.platform, request.sources.indexes, request.sources.find_links
        kept = remembered("sources", self._key, None) or ()
        self._told = {(source[0], source[1]): Source(*source) for source in kept}

    def run(self) -> Resolution:
        # uv locks its projects for all systems at once. For others, doing so shows what a system lacks.
        is_universal, complaint = self._request.wanted.is_for_uv, None
        for _ in range(_MOST_ROUNDS):
            self._do_without_torch_index()
            request, outcome = self._request, self._compile(is_universal)
            if outcome.status == 0:
                pins = pins_in_pylock(outcome.packages, request.platform, request.files)
                if complaint and is_universal:
                    pins |= _from_every_source(request, pins)
                    if not _lacks_a_package(request.platform, pins, outcome):
                        raise Unsatisfiable(complaint)
                if tied := request.with_ties_of(pins):
                    self._request = tied
                elif not self._forget(key for key, told in self._told.items() if told.is_outdated_by(pins)):
                    return self._resolution(pins)
            elif outcome.sources:
                if not self._read(outcome.sources):
                    break
            elif outcome.status != 1:
                if failure := request.outage(outcome.complaint):
                    return self._exact_pins(failure)
                if self._resolver.uv.has_own_cache:
                    return self._exact_pins(f"uv could not resolve them: {gist(outcome.complaint)}")
                self._resolver.uv.has_own_cache = True
            elif not self._uses_catalogue() and (tied := with_labels_tied(request)):
                self._request = tied
            elif self._forget(key for key, told in self._told.items() if told.is_of_a_file):
                continue
            elif complaint is None:
                is_universal, complaint = not is_universal, outcome.complaint or "uv gave no reason"
            elif failure := request.outage(complaint):
                return self._exact_pins(failure)
            else:
                raise Unsatisfiable(complaint)
        return self._exact_pins(f"a source would have to be built: {gist(outcome.complaint)}")

    def _known_without_uv(self) -> Iterator[tuple[str, Pin]]:
        """The files that a lock names, and the URLs that uv could only refuse."""
        request = self._request
        takes_wheels = not any(line.startswith("--no-binary") for line in request.sources.options)
        for name, need in request.needs:
            locked = [file for file in request.files.get(name, ()) if file.url]
            if request.wanted.is_locked and locked and takes_wheels:
                version = locked[0].version or version_in(locked[0].url)
                pin = pin_of(name, version, [(file.url, file.hash) for file in locked], request.platform)
                is_other = pin.sha256 and hash_on_disk(pin.url) not in (None, pin.sha256)
                yield name, Pin(name, version, "absent", problem=HASH_MISMATCH) if is_other else pin
            elif need.url:
                pin = pin_of(name, version_in(need.url), [(need.url, "")], request.platform)
                if pin.url and (error := self._resolver.probe(need.url, request.sources)):
                    pin = Pin(name, pin.version, "unseen", shown(need.url), problem=str(error))
                if pin.problem or not pin.version:
                    yield name, replace(pin, hides_needs=not request.wanted.is_locked)

    def _compile(self, is_universal: bool) -> Outcome:
        if not self._request.needs:
            return Outcome(0, "", [], [])
        request = telling(self._request, self._told.values())
        return self._resolver.uv.compile(request, is_universal, self._installed.values())

    def extras_asked(self, pins: dict[str, Pin], folders: list[Pin]) -> dict[str, set[str]] | None:
        request, uv = telling(self._request, self._told.values()), self._resolver.uv
        return uv.extras(with_stand_ins(request, pins, folders, uv.new_folder()))

    def _read(self, folders: list[Path]) -> bool:
        """Tells whether any was new."""
        before = len(self._told) + len(self._set_aside)
        for source in map(read_source, folders):
            if source.version:
                self._told[source.name, source.version] = source
            else:
                why = "it is asked for by the address of a source that states no version"
                self._set_aside[source.name] = Pin(source.name, "", "unseen", problem=why, hides_needs=True)
                self._request = self._request.adding(excluded=[source.name])
        return len(self._told) + len(self._set_aside) > before

    def _forget(self, releases: Iterable[tuple[str, str]]) -> bool:
        """Tells whether there was any."""
        return bool([self._told.pop(release) for release in list(releases)])

    def _do_without_torch_index(self) -> None:
        request, resolver = self._request, self._resolver
        places = torch_places(request) if request.needs else []
        error = resolver.probe(places[0], request.sources) if places else None
        is_silent = error and not isinstance(error, NotFound)
        if is_silent and (found := from_catalogue(request, resolver.uv.new_folder())):
            self._request = found[0]
            self._told |= {(source.name, source.version): source for source in found[1]}

    def _uses_catalogue(self) -> bool:
        return any(source.sha256 == NO_FILE for source in self._told.values())

    def _resolution(self, pins: dict[str, Pin]) -> Resolution:
        request, told = self._request, self._told
        for name, version in told.keys() & {(pin.name, pin.version) for pin in pins.values()}:
            source = told[name, version] = told[name, version]._replace(sha256=pins[name].sha256 or "")
            if source.sha256 == NO_FILE:
                pins[name] = Pin(name, version, "unseen", problem="PyTorch's index cannot be reached")
            is_known = source.is_whole or request.wanted.is_locked
            plain = (requirement_name(line) for line in source.requires if "extra ==" not in line)
            pins[name] = replace(pins[name], hides_needs=not is_known, requires=tuple(plain))
        if kept := [source for source in told.values() if source.is_of_a_file]:
            remember("sources", self._key, kept)
        unaccounted = [
            Unaccounted(shown(url), f"this index was not used: {why}", "Audit with its login.")
            for url, why in (request.refusals() if pins else ())
        ]
        if "--prefer-binary" in request.sources.options and any(p.kind == "source" for p in pins.values()):
            unaccounted.append(Unaccounted("--prefer-binary", "pip may take an older wheel, and no source"))
        pins |= self._set_aside
        unaccounted += request.unaccounted({name: pin.version for name, pin in pins.items()})
        return Resolution(pins, request.sources_with_ties, "", self._uses_catalogue(), tuple(unaccounted))

    def _exact_pins(self, why: str) -> Resolution:
        pins = {
            name: Pin(name, exact[1], "unseen", problem="it could not be resolved")
            for name, need in self._request.needs
            if (exact := re.fullmatch(r"===?([^,*]+)", str(need.specifier)))
        }
        return Resolution(pins | self._set_aside, self._request.sources_with_ties, why)


def _from_every_source(request: Request, pins: dict[str, Pin]) -> Iterator[tuple[str, Pin]]:
    """For all systems at once, uv lists a release's files from one source. Another may serve this system."""
    for name, version in [(pin.name, pin.version) for pin in pins.values() if pin.kind == "absent"]:
        files = (each for each in list_files(name, request.sources_of(name)) if str(each.version) == version)
        hashed = ((file.url, f"sha256:{file.sha256}" if file.sha256 else "") for file in files)
        yield name, pin_of(name, version, hashed, request.platform)


def _lacks_a_package(platform: Platform, pins: dict[str, Pin], outcome: Outcome) -> bool:
    """Whether one that is needed has no wheel for this system, even with another Python."""
    absent = (each for each in outcome.packages if (pin := pins.get(each["name"])) and pin.kind == "absent")
    others = [platform._replace(python=f"3.{minor}") for minor in range(8, 20)]
    return any(not any(other.best_wheel(dict(files_in_pylock(each))) for other in others) for each in absent)

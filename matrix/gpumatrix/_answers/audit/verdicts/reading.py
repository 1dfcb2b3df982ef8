"""What each resolved file holds: from the catalogue if its hash is there, or else read once and kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import library_of

from ...._base import UserError, file_key, hash_on_disk, remembered
from ...._base.config import Wanted, requirement_name
from ...._base.index import PipSettings, Unreachable, file_in, open_url, torch_index
from ...._base.resolving import Pin, Platform
from ...._binaries import (
    INVENTORY_FORMAT,
    Answers,
    Inventory,
    Linkage,
    Questions,
    SourceFiles,
    WheelFiles,
    lacking_imports,
    names_module,
    needs_of_source,
    reached_imports,
    take_inventory,
    wanted_from_each,
)
from ...._compat.catalogue import Build, find_build, is_published_as, pinned_builds
from ..resolving import Resolution
from .content import Content, with_absent_imports, with_names, with_reached_imports, without_unused_kernels

_DOWNLOADS_AT_ONCE = 6
_FROM_SOURCE = "it is built from its source as it installs"


def contents_of(
    resolution: Resolution,
    platform: Platform,
    progress: Callable[[str], None],
    *,
    strict: bool = False,
    is_partial: bool = False,
    wanted: Wanted | None = None,
) -> dict[str, Content]:
    """A file that cannot be downloaded is a doubt, or with `strict` raises `Unreachable`.

    `is_partial` is for pins that go on top of another environment. `wanted` is what was resolved.
    """
    wanted = wanted or Wanted()
    reader = _Reader(resolution, platform, strict)
    known = {name: reader.known(pin) for name, pin in resolution.pins.items()}
    waiting = [resolution.pins[name] for name, content in known.items() if not content]

    def read(number: int) -> Content:
        pin = waiting[number]
        return reader.read(
            pin,
            partial(
                progress, f"scanning {file_in(pin.url)} ({number + 1} of {len(waiting)} for {platform.os})"
            ),
        )

    contents = {name: content for name, content in known.items() if content}
    if waiting:
        with ThreadPool(_DOWNLOADS_AT_ONCE) as pool:  # unlike an executor's, its threads end with Ctrl-C
            contents |= {content.pin.name: content for content in pool.imap(read, range(len(waiting)))}
    for name, pin in ((name, pin) for name, pin in resolution.pins.items() if pin.requires):
        requires = tuple(sorted({*contents[name].linkage.requires, *pin.requires}))
        contents[name] = replace(contents[name], linkage=replace(contents[name].linkage, requires=requires))
    unread: dict[str, Content] = {}
    contents = with_reached_imports(contents, partial(reader.reached, unread)) | unread
    taken = wanted_from_each({name: content.linkage for name, content in contents.items()})
    asked = [
        (contents[name], imports)
        for name, imports in taken.items()
        if not isinstance(contents[name].code, Build)
    ]
    answers = [reader.with_lacks(*each, kept_only=True) for each in asked]
    if not all(answers):
        with ThreadPool(_DOWNLOADS_AT_ONCE) as pool:
            answers = pool.starmap(reader.with_lacks, asked, chunksize=1)
    contents |= {content.pin.name: content for content in answers if content}
    contents = without_unused_kernels({name: contents[name] for name in resolution.pins}, reader.uses)
    if not (resolution.failure or resolution.unaccounted or is_partial):
        contents = with_absent_imports(
            contents, platform.minor, platform.os, may_keep_setuptools="setuptools" not in pinned_in(wanted)
        )
    # Without its project, a lock does not tell which of its packages the user wants.
    named = set(map(requirement_name, (wanted.is_locked and wanted.declared) or wanted.lines))
    contents = with_names(contents, named.__contains__)
    return _brought_by_torch(contents, resolution, platform) | contents


def pinned_in(wanted: Wanted) -> set[str]:
    needs = map(Requirement, (*wanted.lines, *wanted.constraints))
    return {canonicalize_name(need.name) for need in needs if need.specifier}


def lacks_in(pin: Pin, use: str, platform: Platform, sources: PipSettings) -> bool:
    """Whether that file surely lacks the module, name or argument, or cannot be read."""
    found = _Reader(Resolution({}, sources), platform, True).with_lacks(Content(pin), [use])
    return bool(not found or found.lacks or found.doubt)


@dataclass(frozen=True)
class _Reader:
    resolution: Resolution
    platform: Platform
    strict: bool

    def known(self, pin: Pin) -> Content | None:
        """None for a file that has yet to be read."""
        if pin.kind in ("wheel", "unseen") and (build := self._catalogued(pin)):
            return Content.of_build(build, pin)
        if pin.kind == "checkout" and pin.folder and not library_of(pin.name):
            return self.read(pin, lambda: None)
        if pin.kind == "checkout":
            return Content(pin, doubt="it is built from a folder or repository as it installs")
        if pin.kind == "source" and (library_of(pin.name) or not pin.url):
            return Content(pin, doubt=_FROM_SOURCE)
        if pin.kind not in ("wheel", "source"):
            return Content(pin, doubt=pin.problem)
        kept = self._kept(pin, "inventory", None)
        return self._from_json(pin, kept) if kept else None

    def read(self, pin: Pin, announce: Callable[[], None]) -> Content:
        def find() -> dict[str, Any]:
            announce()
            return self._as_json(pin)

        try:
            return self._from_json(pin, self._kept(pin, "inventory", find))
        except UserError as error:
            return self._failed(pin, error)

    def with_lacks(self, content: Content, wanted: list[str], kept_only: bool = False) -> Content | None:
        """`wanted` is what the others import from it. None if that must be looked up, and may not be."""

        def find() -> list[str]:
            with self._files(content.pin) as files:
                return lacking_imports(files, wanted)

        try:
            lacks = self._kept(content.pin, ("lacks", wanted), None if kept_only else find)
        except UserError as error:
            return self._failed(content.pin, error)
        return None if lacks is None else replace(content, lacks=frozenset(lacks)) if lacks else content

    def reached(self, unread: dict[str, Content], questions: Questions) -> Answers:
        """A package that cannot be read goes into `unread`, with that doubt."""

        def answer(name: str, kept_only: bool = False) -> Any:
            pin, taken = self.resolution.pins[name], questions[name]

            def find() -> list[dict[str, Any]]:
                with self._files(pin) as files:
                    return reached_imports(files, taken)

            try:
                return self._kept(pin, ("reached", taken), None if kept_only else find)
            except UserError as error:
                unread[name] = self._failed(pin, error)
                return []

        answers = [answer(name, kept_only=True) for name in questions]
        if None in answers:
            with ThreadPool(_DOWNLOADS_AT_ONCE) as pool:
                answers = pool.map(answer, questions, chunksize=1)
        return {
            name: [Linkage.from_json(each, ()) for each in kept or ()]
            for name, kept in zip(questions, answers)
        }

    def uses(self, user: Content, modules: Sequence[str]) -> bool:
        """What cannot be read may use them."""

        def find() -> bool:
            with self._files(user.pin) as files:
                return names_module(files, modules)

        with suppress(UserError):
            return not (user.pin.url or user.pin.folder) or bool(
                self._kept(user.pin, ("uses", modules), find)
            )
        return True

    def _failed(self, pin: Pin, error: UserError) -> Content:
        if self.strict and isinstance(error, Unreachable):
            raise error
        return Content(pin, doubt=f"its file could not be scanned: {error}")

    def _catalogued(self, pin: Pin) -> Build | None:
        build = find_build(pin.name, pin.version, self.platform.os, processor=self.platform.processor)
        if not (build and pin.url):
            return build
        if not build.wheel:  # its settings speak for PyTorch's own files only
            indexes = filter(
                None, ("https://download.pytorch.org/", "https://download-r2.pytorch.org/", torch_index())
            )
            return build if pin.url.startswith(tuple(indexes)) else None
        sha256 = hash_on_disk(pin.url) or pin.sha256
        return build if sha256 and is_published_as(build, sha256) else None

    def _kept(self, pin: Pin, question: object, find: Callable[[], Any] | None) -> Any:
        """Without `find`, None for what is not known yet. A folder may change, so it is read each time."""

        def find_twice() -> Any:
            with suppress(Unreachable):  # one hiccup among a hundred downloads must not fail a gate
                return find and find()
            return find and find()

        if pin.folder:
            return find and find()
        key = (
            file_key(pin.url, pin.sha256),
            self.platform.os,
            _entry_key(pin.name),
            INVENTORY_FORMAT,
            question,
        )
        return remembered("contents", key, find and find_twice)

    @contextmanager
    def _files(self, pin: Pin) -> Iterator[WheelFiles | SourceFiles]:
        if pin.folder:
            yield SourceFiles.of_folder(Path(pin.folder))
            return
        try:
            with open_url(pin.url, self.resolution.sources) as file:
                yield (SourceFiles.of_archive if pin.kind == "source" else WheelFiles)(file, file_in(pin.url))
        except OSError as error:
            raise UserError(f"{file_in(pin.url)}: cannot be read: {error.strerror}") from None

    def _as_json(self, pin: Pin) -> dict[str, Any]:
        with self._files(pin) as files:
            if isinstance(files, SourceFiles) and files.doubt:
                return {"doubt": files.doubt, "linkage": needs_of_source(files, pin.name).to_json()}
            return take_inventory(files, pin.name, self.platform.os).to_json()

    def _from_json(self, pin: Pin, kept: dict[str, Any]) -> Content:
        if "doubt" in kept:
            linkage = Linkage.from_json(kept["linkage"], ())
            return Content(pin, doubt=f"{_FROM_SOURCE}, and {kept['doubt']}", linkage=linkage)
        content = Content.of_inventory(pin, Inventory.from_json(kept), self.platform.os)
        if pin.kind != "wheel" and content.code:
            return Content(pin, doubt=f"{_FROM_SOURCE}, and may or may not install the GPU code in it")
        return content


def _entry_key(name: str) -> object:
    entry = library_of(name)
    return entry and (entry.gpu_code, entry.essential, entry.optional)


def _brought_by_torch(
    contents: dict[str, Content], resolution: Resolution, platform: Platform
) -> dict[str, Content]:
    """NVIDIA's libraries lie inside torch's wheel for Windows, and are unlisted without an index."""
    torch = contents["torch"].code if "torch" in contents else None
    if not isinstance(torch, Build) or not (platform.os == "windows" or resolution.failure):
        return {}
    parts = {name: build for name, build in pinned_builds(torch).items() if build}
    return {
        name: Content.of_build(build)
        for name, build in parts.items()
        if library_of(name) or platform.os != "windows"
    }

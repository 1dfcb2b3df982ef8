"""The dependencies that a package's source names when it is only read."""

from __future__ import annotations

import email
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from ...._base import UserError
from ...._base.config import Wanted, read_wanted
from ...._base.index import PipSettings, open_url
from .memory import file_key, remembered

_READ = re.compile(r"[^/]+/(PKG-INFO|(.*/)?[^/]+\.egg-info/(requires|SOURCES)\.txt)")
_TEXT_LIMIT, _MOST_FILES, _MOST_BYTES = 2**21, 100_000, 2**31


class Source(NamedTuple):
    requires: list[str]
    is_whole: bool  # a build would find no others


def read_sdist(url: str, sha256: str | None, settings: PipSettings) -> Source:
    def read() -> Source:
        try:
            with open_url(url, settings) as file:
                return _needs_in(_members(file))
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError):
            return Source([], False)

    return Source(*remembered("dependencies", file_key(url, sha256), read))


def read_folder(folder: Path, extras: Iterable[str]) -> Wanted | None:
    """A project's dependencies, or None where only a build would tell them."""
    try:
        return read_wanted(folder / "pyproject.toml", list(extras))
    except UserError:
        return None


def _members(file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                yield entry.filename, entry.file_size, lambda entry=entry: archive.open(entry)  # type: ignore[misc]
        return
    with tarfile.open(fileobj=file, mode="r|*") as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            yield member.name, member.size, lambda member=member: tar.extractfile(member)  # type: ignore[misc]


def _needs_in(members: Iterable[tuple[str, int, Callable[[], IO[bytes] | None]]]) -> Source:
    texts: dict[str, str] = {}
    total = 0
    for count, (name, size, opened) in enumerate(members):
        total += size
        if count > _MOST_FILES or total > _MOST_BYTES:
            return Source([], False)
        if _READ.fullmatch(name) and (stream := opened()):
            texts.setdefault(PurePosixPath(name).name, stream.read(_TEXT_LIMIT).decode(errors="replace"))
    metadata = email.message_from_string(texts.get("PKG-INFO", ""))
    requires = metadata.get_all("Requires-Dist") or list(_egg_requires(texts.get("requires.txt", "")))
    # Before version 2.2, metadata may leave out the dependencies that only a build finds.
    tells_needs = requires or "SOURCES.txt" in texts or metadata.get("Metadata-Version", "") >= "2.2"
    valid = list(_valid(requires))
    return Source(valid, bool(tells_needs) and len(valid) == len(requires))


def _egg_requires(text: str) -> Iterator[str]:
    """setuptools' old list, whose sections are `[extra:marker]`."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            condition = " and ".join(
                filter(None, (marker and f"({marker})", extra and f"extra == '{extra}'"))
            )
        else:
            yield f"{line} ; {condition}" if condition else line


def _valid(lines: Iterable[str]) -> Iterator[str]:
    """One that lies at a URL is left out: uv would fetch it, and might build it."""
    for line in lines:
        with suppress(InvalidRequirement):
            if not (need := Requirement(line)).url:
                yield str(need)

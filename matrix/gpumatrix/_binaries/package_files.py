"""The files of one package, whether they lie in a wheel or are installed."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import metadata
from pathlib import Path
from typing import IO, Protocol

from .._base import UserError
from .library import may_be_binary
from .linkage import BUILT_HERE
from .sources import Corrupt, FileSource, Source

_TEXT_LIMIT = 2**24


class PackageFiles(Protocol):
    """A file that is damaged or unreadable raises `UserError`."""

    paths: list[str]  # with forward slashes, from the folder that the package is installed in
    is_sequential: bool  # going back to an earlier file is slow

    def size(self, path: str) -> int: ...

    def date(self, path: str) -> str:
        """When it was built, as YYYY-MM-DD or `BUILT_HERE`. Empty if nothing tells."""

    def read(self, path: str, limit: int) -> bytes: ...

    def open(self, path: str) -> AbstractContextManager[Source]: ...


def text_of(files: PackageFiles, path: str) -> str:
    return files.read(path, _TEXT_LIMIT).decode(errors="replace")


class InstalledFiles:
    """The files that the installer noted, without binaries that are gone."""

    is_sequential = False

    def __init__(self, distribution: metadata.Distribution) -> None:
        self._wheel = distribution.read_text("WHEEL") or ""
        self._site = Path(str(distribution.locate_file("")))
        try:
            rows = list(csv.reader((distribution.read_text("RECORD") or "").splitlines()))
        except (csv.Error, UnicodeError) as error:
            raise UserError(f"{self._site}: the RECORD of {distribution.name} is damaged: {error}") from None
        noted = (row[0] for row in rows if row and not row[0].endswith(".pyc"))
        self.paths = [
            path for path in noted if not may_be_binary(path) or os.path.isfile(f"{self._site}/{path}")
        ]

    def size(self, path: str) -> int:
        with self._file(path) as file:
            return FileSource(file).size

    def date(self, path: str) -> str:
        """Installers keep no dates. Only an own build has a tag that PyPI would refuse."""
        return BUILT_HERE if "-linux_" in self._wheel else ""

    def read(self, path: str, limit: int) -> bytes:
        with self._file(path) as file:
            return file.read(limit)

    @contextmanager
    def open(self, path: str) -> Iterator[Source]:
        with self._file(path) as file:
            yield FileSource(file)

    @contextmanager
    def _file(self, path: str) -> Iterator[IO[bytes]]:
        try:
            with (self._site / path).open("rb") as file:
                yield file
        except OSError as error:
            raise UserError(f"{self._site / path}: cannot be read: {error.strerror}") from None
        except Corrupt as error:
            raise UserError(f"{self._site / path}: {error}") from None

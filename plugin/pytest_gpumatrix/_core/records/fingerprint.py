"""Hashes of source trees, which tell one version of a suite or a checkout from another."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SOURCE = (".py", ".pyx", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".cmake", "CMakeLists.txt")
_NOT_SOURCE = {"__pycache__", "build", "dist", "node_modules", "site-packages"}
#: A folder with one of these is an environment, or the site that gpumatrix writes.
_GENERATED = {"pyvenv.cfg", "conda-meta", "support.schema.json"}
_READ_LIMIT = 64 * 2**20


def source_hash(places: Iterable[Path]) -> str:
    """The same wherever the files lie and whichever line ends they have. A place is a file or a folder."""
    digests = set()
    for place in places:
        for file in source_files(place) if place.is_dir() else [place]:
            digests.add(
                file_digest(file, file.relative_to(place).as_posix() if place.is_dir() else file.name)
            )
    return joined(digests)


def file_digest(file: Path, name: str) -> bytes:
    """Empty for what cannot be read. Of a very large file, its start and its size count."""
    if not os.path.isfile(file):  # a dangling link, or a pipe that would block
        return b""
    try:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            content = stream.read(min(size, _READ_LIMIT)).replace(b"\r\n", b"\n")
    except OSError:
        return b""
    return text_digest(name if size <= _READ_LIMIT else f"{name} {size}", content)


def text_digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(name) + b"\0" + content).digest()


def joined(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:12]


def source_files(top: Path) -> Iterator[Path]:
    return (file for file in files_under(top) if file.name.endswith(SOURCE))


def files_under(top: Path, *, follow_links: bool = False) -> Iterator[Path]:
    """Without those in hidden folders, caches, builds and environments."""
    visited = set()
    for folder, subfolders, files in os.walk(top, followlinks=follow_links):
        real = os.path.realpath(folder) if follow_links else folder
        if real in visited or not _GENERATED.isdisjoint([*files, *subfolders]):
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NOT_SOURCE)
        yield from (Path(folder, name) for name in files)

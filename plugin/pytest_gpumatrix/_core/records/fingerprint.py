"""Hashes of source trees, which tell one version of a suite or a checkout from another."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

SOURCE = (
    *(".py", ".pyx", ".pxd", ".pxi", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl", ".rs", ".sh"),
    *(".cu", ".cuh", ".ptx", ".cmake", "CMakeLists.txt"),
)
_CACHES = {"__pycache__", "node_modules", "site-packages"}
#: A folder with one of these is an environment, a cache or a build.
_GENERATED = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"}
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
    return text_digest(name, content_of(file))


def content_of(file: Path) -> bytes:
    """With Unix line ends; empty for what cannot be read. Of a very large file, its start and its size."""
    if not os.path.isfile(file):  # a dangling link, or a pipe that would block
        return b""
    try:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            content = stream.read(min(size, _READ_LIMIT)).replace(b"\r\n", b"\n")
    except OSError:
        return b""
    return content if size <= _READ_LIMIT else b"%d %s" % (size, content)


def read_source(file: Path) -> str:
    return content_of(file).decode("utf-8-sig", errors="replace")


def text_digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(name) + b"\0" + content).digest()


def joined(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:12]


def source_files(top: Path) -> Iterator[Path]:
    return (file for file in files_under(top) if file.name.endswith(SOURCE))


def files_under(top: Path, left_out: Container[Path] = (), *, of_tests: bool = False) -> Iterator[Path]:
    """Without those in hidden folders, caches, builds and environments. A folder of tests may hold links."""
    visited = set()
    for folder, subfolders, files in os.walk(top, followlinks=of_tests):
        real, here = os.path.realpath(folder) if of_tests else folder, Path(folder)
        if real in visited or (here != top and not _GENERATED.isdisjoint([*files, *subfolders])):
            subfolders.clear()
            continue
        visited.add(real)
        is_project = (here == top and not of_tests) or "pyproject.toml" in files or "setup.py" in files
        subfolders[:] = sorted(
            name
            for name in subfolders
            if _may_hold_source(here / name, is_project) and here / name not in left_out
        )
        yield from (file for name in files if (file := here / name) not in left_out)


def _may_hold_source(folder: Path, in_top_of_project: bool) -> bool:
    if folder.name in ("build", "dist") and in_top_of_project:
        return (folder / "__init__.py").exists()
    return folder.name[0] != "." and folder.name not in _CACHES and folder.suffix != ".egg-info"

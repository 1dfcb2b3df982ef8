"""Hashes of source trees, which tell one version of a suite or a checkout from another."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_SOURCE = (".py", ".pyx", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".cmake", "CMakeLists.txt")
_NOT_SOURCE = {"__pycache__", "build", "dist", "node_modules", "site-packages"}


def source_hash(places: Iterable[Path]) -> str:
    """The same wherever the files lie and whichever line ends they have. A place is a file or a folder."""
    digests = set()
    for place in places:
        for file in source_files(place) if place.is_dir() else [place]:
            name = file.relative_to(place).as_posix() if place.is_dir() else file.name
            try:
                content = file.read_bytes().replace(b"\r\n", b"\n")
            except OSError:
                continue  # a dangling link
            digests.add(hashlib.sha256(os.fsencode(name) + b"\0" + content).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:12]


def source_files(top: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        if "pyvenv.cfg" in files or "conda-meta" in subfolders:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if name[0] != "." and name not in _NOT_SOURCE]
        yield from (Path(folder, name) for name in files if name.endswith(_SOURCE))

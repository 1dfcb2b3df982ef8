"""NVIDIA's libraries that the dynamic loader finds outside Python's packages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .linkage import Soname, supplied_by

_LOADER_CACHE = Path("/etc/ld.so.cache")
_USUAL_TOOLKIT = Path("/usr/local/cuda/lib64")  # many binaries have it as their run path


def libraries_in_prefix(prefix: Path) -> set[Soname]:
    """conda puts them beside the interpreter."""
    return _in_folders([prefix / "lib", prefix / "bin", prefix / "Library" / "bin"])


def libraries_on_system(system: str) -> set[Soname]:
    variable = "PATH" if system == "windows" else "LD_LIBRARY_PATH"
    folders = [Path(each) for each in os.environ.get(variable, "").split(os.pathsep) if each]
    if system == "windows":
        return _in_folders(folders)
    cached: list[str] = []
    with suppress(OSError):
        cached = re.findall(r"lib[\w.]+", _LOADER_CACHE.read_bytes().decode("latin-1"))
    return _in_folders([*folders, _USUAL_TOOLKIT]) | set(filter(None, map(supplied_by, cached)))


def _in_folders(folders: Iterable[Path]) -> set[Soname]:
    found: set[Soname] = set()
    for folder in folders:
        with suppress(OSError):
            found.update(filter(None, map(supplied_by, os.listdir(folder))))
    return found

"""Reads a source without building it, to tell plain Python from what may compile or fetch code."""

from __future__ import annotations

import io
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .._base import UserError
from .library import HEAD, kind_of
from .sources import Corrupt, FileSource, Source

_EXPANDED_LIMIT = 2**28
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|cu|cuh|hip|pyx|rs|go|f|f90|zig|cubin|fatbin|ptx)$|(^|/)(CMakeLists\.txt|meson\.build)$",
    re.IGNORECASE,
)
_BUILD_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "build.py", "hatch_build.py", "pdm_build.py")
#: In a file that the build runs: CUDA, a compiled module, a download, or a back end that does any of these.
_IN_A_BUILD_FILE = re.compile(
    rb"""(?!(?<=[\w:,] )(CUDA|NVIDIA)( \w|["'.]))(?i:cuda|nvidia)"""  # not in a description or classifier
    rb"|\bext_modules\s*=\s*(?!\[\]|None)\S|\b(cffi_modules|urlopen|urlretrieve|requests\.get)\b"
    rb"""|["'](\S+ -m )?pip3?["', ]+install|["'](wget|curl|cmake)[ "']|backend-path"""
    rb"""|build-backend\s*=\s*["'](?!setuptools\.|hatchling|flit|poetry|pdm|uv_build)[\w.]+"""
)
#: What is for the index, and the commands that no installer runs.
_NOT_FOR_A_BUILD = re.compile(
    rb"""Environment :: GPU[ :\w.]*|\b(keywords|description)\s*=\s*(\[[^\]]*\]|"[^"\n]*"|'[^'\n]*')"""
    rb"|\nclass \w+\((?i:[\w.]*\b(develop|test|testcommand))\):(\r?\n([ \t].*)?(?=\r?\n))*"
)
_IN_ANY_PYTHON = re.compile(rb"\b(nvcc|CUDAExtension|cpp_extension|CUDA_HOME|__global__)\b")


class SourceFiles:
    """The files of a source, by the paths that they would have once installed."""

    is_sequential = False

    def __init__(self, name: str, members: Iterator[tuple[str, bytes]]) -> None:
        self._name = name
        self._files: dict[str, bytes] = {}
        #: Why only a build would show what it installs. Empty for plain Python.
        self.doubt = ""
        try:
            for path, data in members:
                self._files[path.removeprefix("src/")] = data
                self.doubt = self.doubt or _doubt(path, data)
        except (
            Corrupt,
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            if not self.doubt:
                raise UserError(f"{name}: cannot be read: {error}") from None
            self._files.clear()
        self.paths = list(self._files)
        self.doubt = self.doubt or next(self._doubts_in_python(), "")
        if not (self.doubt or any(path in self._files for path in _BUILD_FILES)):
            self.doubt = "nothing in it says how it is built"

    def _doubts_in_python(self) -> Iterator[str]:
        for path, data in self._files.items():
            if path.endswith(".py") and (sign := _IN_ANY_PYTHON.search(data)) and not self._is_stray(path):
                yield _for_its_sign(path, sign)

    def _is_stray(self, path: str) -> bool:
        """In a folder that `find_packages` passes over, and that no code outside it names."""
        top, slash, _ = path.partition("/")
        is_passed_over = b"packages=find_packages()" in self._files.get("setup.py", b"").replace(b" ", b"")
        if not (slash and is_passed_over) or f"{top}/__init__.py" in self._files:
            return False
        code = (each for each in self._files if each.endswith(".py") or each in _BUILD_FILES)
        return not any(os.fsencode(top) in self._files[e] for e in code if not e.startswith(f"{top}/"))

    @classmethod
    def of_archive(cls, file: IO[bytes], name: str) -> SourceFiles:
        return cls(
            name, _limited((path.removeprefix("./").partition("/")[2], s) for path, s in _streams(file, name))
        )

    @classmethod
    def of_folder(cls, folder: Path) -> SourceFiles:
        return cls(str(folder), _limited(_in_folder(folder)))

    def size(self, path: str) -> int:
        return len(self._files[path])

    def date(self, path: str) -> str:
        return ""

    def read(self, path: str, limit: int) -> bytes:
        return self._files[path][:limit]

    @contextmanager
    def open(self, path: str) -> Iterator[Source]:
        try:
            yield FileSource(io.BytesIO(self._files[path]))
        except Corrupt as error:
            raise UserError(f"{self._name}: {path}: {error}") from None


def _doubt(path: str, data: bytes) -> str:
    if _COMPILED.search(path):
        return f"it holds sources to compile, such as {path}"
    sign = _IN_A_BUILD_FILE.search(_NOT_FOR_A_BUILD.sub(b"", data)) if path in _BUILD_FILES else None
    return _for_its_sign(path, sign) if sign else ""


def _for_its_sign(path: str, sign: re.Match[bytes]) -> str:
    return f"its {path} has `{sign[0].decode('latin-1')}`, so it may compile or fetch code"


def _limited(streams: Iterator[tuple[str, IO[bytes]]]) -> Iterator[tuple[str, bytes]]:
    """Of data, such as weights, only the first bytes are kept."""
    left = _EXPANDED_LIMIT
    for path, stream in streams:
        data = stream.read(HEAD)
        if path.endswith(".py") or path in (*_BUILD_FILES, "PKG-INFO") or kind_of(path, data):
            data += stream.read(left)
        left -= max(len(data), HEAD)
        if left < 0:
            raise Corrupt(f"its code is past the limit of {_EXPANDED_LIMIT // 2**20} MiB")
        yield path, data


def _in_folder(folder: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Without hidden folders and environments."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__pycache__", "node_modules"))
            and not any(Path(parent, name, sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))
        )
        for path in filter(Path.is_file, (Path(parent, name) for name in sorted(names))):
            with path.open("rb") as file:
                yield path.relative_to(folder).as_posix(), file


def _streams(file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(file) as zipped:
            yield from ((each.filename, zipped.open(each)) for each in zipped.infolist() if not each.is_dir())
        return
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, stream

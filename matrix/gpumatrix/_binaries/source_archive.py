"""Reads a source archive without building it, to tell plain Python from what may compile or fetch."""

from __future__ import annotations

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from .._base import UserError
from .sources import Corrupt, FileSource, Source

_EXPANDED_LIMIT = 2**28
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|cu|cuh|hip|pyx|rs|go|f|f90|zig|cubin|fatbin|ptx)$|(^|/)(CMakeLists\.txt|meson\.build)$",
    re.IGNORECASE,
)
_BUILD_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "build.py", "hatch_build.py", "pdm_build.py")
#: In a file that the build runs: CUDA, a compiled module, a download, or a back end that does any of these.
_IN_A_BUILD_FILE = re.compile(
    rb"(?i:cuda|nvidia)|\bext_modules\s*=\s*(?!\[\]|None)\S|\b(cffi_modules|urlopen|urlretrieve|requests\.get)\b"
    rb"""|["'](pip|wget|curl|cmake)[ "']|backend-path"""
    rb"""|build-backend\s*=\s*["'](?!setuptools\.|hatchling|flit|poetry|pdm|uv_build)[\w.]+"""
)
_IN_ANY_PYTHON = re.compile(rb"\b(nvcc|CUDAExtension|cpp_extension|CUDA_HOME|__global__)\b")


class SourceFiles:
    """The files of an archive, by the paths that they would have once installed."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._name = name
        self._files: dict[str, bytes] = {}
        #: Why only a build would show what it installs. Empty for plain Python, which alone is read whole.
        self.doubt = ""
        try:
            for path, data in _members(file, name):
                self._files[path.removeprefix("src/")] = data
                if doubt := _doubt(path, data):
                    self.doubt = doubt
                    break
        except (
            Corrupt,
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            raise UserError(f"{name}: cannot be read as an archive: {error}") from None
        self.paths = list(self._files)
        if not (self.doubt or any(path in self._files for path in _BUILD_FILES)):
            self.doubt = "nothing in it says how it is built"

    def size(self, path: str) -> int:
        return len(self._files[path])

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
    sign = _IN_A_BUILD_FILE.search(data) if path in _BUILD_FILES else None
    sign = sign or (_IN_ANY_PYTHON.search(data) if path.endswith(".py") else None)
    return f"its {path} has `{sign[0].decode('latin-1')}`, so it may compile or fetch code" if sign else ""


def _members(file: IO[bytes], name: str) -> Iterator[tuple[str, bytes]]:
    """Without the folder that holds them all."""
    left = _EXPANDED_LIMIT
    for path, stream in _streams(file, name):
        data = stream.read(left + 1)
        left -= len(data) + tarfile.BLOCKSIZE
        if left < 0:
            raise Corrupt(f"it expands past the limit of {_EXPANDED_LIMIT // 2**20} MiB")
        yield path.removeprefix("./").partition("/")[2], data


def _streams(file: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(file) as zipped:
            yield from ((each.filename, zipped.open(each)) for each in zipped.infolist() if not each.is_dir())
        return
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield member.name, stream

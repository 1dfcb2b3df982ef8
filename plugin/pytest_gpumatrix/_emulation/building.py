"""Builds the preloaded libraries from their C files, once for each version of them."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core import cache_folder
from .errors import EmulationError
from .headers import generated_headers

LIBRARY_PREFIX = "libgpumatrix-"
SOURCES = Path(__file__).with_name("preload")
#: What the library offers to a simulated card beneath it.
SIMULATION_HEADER = SOURCES / "entry" / "simulation.h"
# -Bsymbolic: the table of replacements must name our functions, whatever else is preloaded.
_LINKING = ("-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic", "-pthread", "-ldl")
# Linux lets execve's environment be NULL, which glibc's headers deny.
_FLAGS = ("-std=gnu11", "-O2", "-fno-delete-null-pointer-checks", "-fno-strict-aliasing", *_LINKING)


def built_library() -> Path:
    recipe = Recipe(sorted(SOURCES.glob("*/*.[ch]")), generated_headers())
    return recipe.built(cache_folder() / "preload" / f"{LIBRARY_PREFIX}{recipe.digest()}.so")


@dataclass(frozen=True)
class Recipe:
    """How a shared library is made."""

    sources: Sequence[Path]  # with their headers
    written: Mapping[str, str]  # the texts of further sources and headers, by their files' names
    flags: Sequence[str] = ()

    def digest(self) -> str:
        settings = (_FLAGS, self.flags, self.written, platform.machine(), platform.libc_ver())
        digest = hashlib.sha256(repr(settings).encode())
        for source in self.sources:
            digest.update(source.read_bytes())
        return digest.hexdigest()[:16]

    def built(self, library: Path) -> Path:
        """A damaged copy in the cache would crash every program that loads it, so it is built again."""
        if ":" in str(library):
            raise EmulationError(f"cannot preload {library}, whose path has a colon; set GPUMATRIX_CACHE")
        if not _is_whole(library):
            _build(library, self)
        return library


def find_compiler() -> list[str] | None:
    compiler = shlex.split(os.environ.get("CC") or next(filter(shutil.which, ("cc", "gcc", "clang")), ""))
    return compiler if compiler and shutil.which(compiler[0]) else None


def _sealed(content: bytes) -> bytes:
    """The loader ignores what follows a library's end, so the file can carry its own checksum."""
    return content + hashlib.sha256(content).digest()


def _is_whole(library: Path) -> bool:
    try:
        content = library.read_bytes()
    except OSError:
        return False
    return content == _sealed(content[: -hashlib.sha256().digest_size])


def _build(library: Path, recipe: Recipe) -> None:
    if not (compiler := find_compiler()):
        raise EmulationError("emulation needs a C compiler; install gcc or name one in CC")
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            draft = Path(folder, "draft")
            for name, text in recipe.written.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            files = [*recipe.sources, *(Path(folder, name) for name in recipe.written)]
            sources = [str(file) for file in files if file.suffix == ".c"]
            command = [*compiler, "-o", str(draft), "-I", folder, *sources, *_FLAGS, *recipe.flags]
            built = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if built.returncode:
                raise EmulationError(
                    f"{compiler[0]} cannot build {recipe.sources[0].parents[1]}:\n{built.stderr}".strip()
                )
            draft.write_bytes(_sealed(draft.read_bytes()))
            os.replace(draft, library)
    except OSError as error:
        raise EmulationError(f"cannot build {library} (see GPUMATRIX_CACHE): {error}") from None

"""Builds the preloaded library from its C files, once for each version of them."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import uuid
from pathlib import Path

from .._core import cache_folder
from .errors import EmulationError

LIBRARY_PREFIX = "libgpumatrix-"
_SOURCES = Path(__file__).with_name("preload")
# -Bsymbolic: the table of replacements must name our functions, whatever else is preloaded.
_LINKING = ("-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic", "-pthread", "-ldl")
# Linux lets execve's environment be NULL, which glibc's headers deny.
_FLAGS = ("-std=gnu11", "-O2", "-fno-delete-null-pointer-checks", "-fno-strict-aliasing", *_LINKING)


def built_library() -> Path:
    recipe = hashlib.sha256(repr((_FLAGS, platform.machine(), platform.libc_ver())).encode())
    for source in sorted(_SOURCES.glob("*.[ch]")):
        recipe.update(source.read_bytes())
    library = cache_folder() / "preload" / f"{LIBRARY_PREFIX}{recipe.hexdigest()[:16]}.so"
    if ":" in str(library):
        raise EmulationError(f"cannot preload {library}, whose path has a colon; set GPUMATRIX_CACHE")
    if not library.exists():
        _build(library)
    return library


def _build(library: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or next(filter(shutil.which, ("cc", "gcc", "clang")), ""))
    if not compiler or not shutil.which(compiler[0]):
        raise EmulationError("emulation needs a C compiler; install gcc or name one in CC")
    draft = library.with_suffix(f".{uuid.uuid4().hex}")
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        command = [*compiler, "-o", str(draft), *map(str, sorted(_SOURCES.glob("*.c"))), *_FLAGS]
        built = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if built.returncode:
            raise EmulationError(f"{compiler[0]} cannot build {_SOURCES}:\n{built.stderr}".strip())
        os.replace(draft, library)
    except OSError as error:
        raise EmulationError(f"cannot build {library} (see GPUMATRIX_CACHE): {error}") from None

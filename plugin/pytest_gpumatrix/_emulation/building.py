"""Builds the preloaded library from its C files, once for each version of them."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from .._core import cache_folder
from .errors import EmulationError
from .layout import c_header

LIBRARY_PREFIX = "libgpumatrix-"
SOURCES = Path(__file__).with_name("preload")
# -Bsymbolic: the table of replacements must name our functions, whatever else is preloaded.
_LINKING = ("-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic", "-pthread", "-ldl")
# Linux lets execve's environment be NULL, which glibc's headers deny.
_FLAGS = ("-std=gnu11", "-O2", "-fno-delete-null-pointer-checks", "-fno-strict-aliasing", *_LINKING)


def built_library() -> Path:
    """A damaged copy in the cache would crash every program that loads it, so it is built again."""
    recipe = hashlib.sha256(repr((_FLAGS, platform.machine(), platform.libc_ver(), c_header())).encode())
    for source in sorted(SOURCES.glob("*/*.[ch]")):
        recipe.update(source.read_bytes())
    library = cache_folder() / "preload" / f"{LIBRARY_PREFIX}{recipe.hexdigest()[:16]}.so"
    if ":" in str(library):
        raise EmulationError(f"cannot preload {library}, whose path has a colon; set GPUMATRIX_CACHE")
    if not _is_whole(library):
        _build(library)
    return library


def _sealed(content: bytes) -> bytes:
    """The loader ignores what follows a library's end, so the file can carry its own checksum."""
    return content + hashlib.sha256(content).digest()


def _is_whole(library: Path) -> bool:
    try:
        content = library.read_bytes()
    except OSError:
        return False
    return content == _sealed(content[: -hashlib.sha256().digest_size])


def _build(library: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or next(filter(shutil.which, ("cc", "gcc", "clang")), ""))
    if not compiler or not shutil.which(compiler[0]):
        raise EmulationError("emulation needs a C compiler; install gcc or name one in CC")
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            draft = Path(folder, "draft")
            Path(folder, "layout.h").write_text(c_header())
            sources = map(str, sorted(SOURCES.glob("*/*.c")))
            command = [*compiler, "-o", str(draft), "-I", folder, *sources, *_FLAGS]
            built = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
            if built.returncode:
                raise EmulationError(f"{compiler[0]} cannot build {SOURCES}:\n{built.stderr}".strip())
            draft.write_bytes(_sealed(draft.read_bytes()))
            os.replace(draft, library)
    except OSError as error:
        raise EmulationError(f"cannot build {library} (see GPUMATRIX_CACHE): {error}") from None

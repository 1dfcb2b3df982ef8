"""Builds the preloaded library, puts processes under a profile, and proves that they are."""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path

import pytest

from .._core import cache_folder
from .._core.hardware import PROFILE_VARIABLE, Profile
from .profiles import to_variable

_SOURCE = Path(__file__).with_name("preload.c")
_STARTUP = Path(__file__).with_name("startup")
# -Bsymbolic: the table of replacements must name our functions, whatever else is preloaded.
_FLAGS = ("-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-pthread", "-ldl")


def under_profile(profile: Profile, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment of a process that runs under the profile, as will its children."""
    library = _built_library()
    first = {"LD_PRELOAD": str(library), "PYTHONPATH": str(_STARTUP)}
    if " " in str(library):  # LD_PRELOAD takes a space for a separator
        first.update(LD_PRELOAD=library.name, LD_LIBRARY_PATH=str(library.parent))
    joined = {name: ":".join(filter(None, [value, environment.get(name)])) for name, value in first.items()}
    return {**environment, **joined, PROFILE_VARIABLE: to_variable(profile)}


def prove_loaded(profile: Profile) -> None:
    try:
        ask = ctypes.CDLL(None).gpumatrix_profile
    except (AttributeError, OSError, TypeError):
        in_force = ""
    else:
        ask.restype = ctypes.c_char_p
        in_force = ask().decode()
    if in_force != to_variable(profile):
        raise pytest.UsageError(
            f"gpumatrix: this process should run under the profile {profile.name}, but its library "
            f"is not preloaded first, so no test may run. Keep LD_PRELOAD and {PROFILE_VARIABLE} together"
        )


def _built_library() -> Path:
    recipe = _SOURCE.read_bytes() + repr((_FLAGS, platform.machine(), platform.libc_ver())).encode()
    library = cache_folder() / "preload" / f"libgpumatrix-{hashlib.sha256(recipe).hexdigest()[:16]}.so"
    if library.exists():
        return library
    compiler = shlex.split(os.environ.get("CC") or next(filter(shutil.which, ("cc", "gcc", "clang")), ""))
    if not compiler:
        raise pytest.UsageError("gpumatrix: emulation needs a C compiler; install gcc or name one in CC")
    draft = library.with_suffix(f".{uuid.uuid4().hex}")
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        command = [*compiler, "-o", str(draft), str(_SOURCE), *_FLAGS]
        built = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if built.returncode:
            raise pytest.UsageError(f"gpumatrix: {compiler[0]} cannot build {_SOURCE}:\n{built.stderr}")
        os.replace(draft, library)
    except OSError as error:
        raise pytest.UsageError(f"gpumatrix: cannot build {library} (see GPUMATRIX_CACHE): {error}") from None
    return library

"""The environment that puts a process, and its children, under a profile or a watch."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from .._core.hardware import PROFILE_VARIABLE, Profile
from .building import LIBRARY_PREFIX, built_library
from .caches import cache_variables
from .errors import EmulationError
from .variables import FLOORS_VARIABLE, floors_variable, to_variable
from .watch import LEDGER_VARIABLE, Watch

#: These tell builds what this machine's GPU is. Without them, a build asks, and hears of the card.
_TARGET_LISTS = ("TORCH_CUDA_ARCH_LIST", "CUDAARCHS")


def under_profile(
    profile: Profile | None, environment: Mapping[str, str], watch: Watch | None = None
) -> dict[str, str]:
    """Without a profile the process is only watched, and a profile that it inherits stays in force.

    Builds the library on first use. Raises EmulationError.
    """
    changed = _preloading(environment, watch)
    if watch:
        changed[LEDGER_VARIABLE] = str(watch.ledger)
    if profile:
        changed[PROFILE_VARIABLE] = to_variable(profile)
        changed[FLOORS_VARIABLE] = floors_variable(profile.cc) if profile.cc else ""
    if profile and profile.cc:
        changed.update(cache_variables(profile.cc, environment))
        environment = {name: value for name, value in environment.items() if name not in _TARGET_LISTS}
    return {**environment, **changed}


def prove_preloads(environment: Mapping[str, str]) -> None:
    """The loader only warns of a library that it cannot preload, and the program would run unguarded."""
    code = "import ctypes; ctypes.CDLL(None).gpumatrix_profile"
    command = [sys.executable, "-I", "-S", "-c", code]
    ended = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if ended.returncode:
        raise EmulationError(
            f"cannot preload {built_library()}. Set GPUMATRIX_CACHE to a folder from which programs may run"
        )


def _preloading(environment: Mapping[str, str], watch: Watch | None) -> dict[str, str]:
    library = built_library()
    if " " in str(library) and watch:  # LD_PRELOAD takes a space for a separator
        link = watch.ledger.with_name(library.name)
        with suppress(FileExistsError):
            link.symlink_to(library)
        library = link
    preloaded = re.split(r"[: ]", environment.get("LD_PRELOAD", ""))
    others = [path for path in preloaded if path and LIBRARY_PREFIX not in path]
    if " " not in str(library):
        return {"LD_PRELOAD": ":".join([str(library), *others])}
    folders = filter(None, [str(library.parent), environment.get("LD_LIBRARY_PATH")])
    return {"LD_PRELOAD": ":".join([library.name, *others]), "LD_LIBRARY_PATH": ":".join(folders)}

"""The environment that puts a process, and its children, under a profile or a watch."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .._core.hardware import PROFILE_VARIABLE, Profile
from .building import LIBRARY_PREFIX, built_library
from .caches import cache_variables
from .errors import EmulationError
from .variables import FLOORS_VARIABLE, floors_variable, to_variable
from .watch import LEDGER_VARIABLE, Watch

#: These tell builds what this machine's GPU is. Without them, a build asks, and hears of the card.
_TARGET_LISTS = ("TORCH_CUDA_ARCH_LIST", "CUDAARCHS")


def under_profile(
    profile: Profile | None,
    environment: Mapping[str, str],
    watch: Watch | None = None,
    beneath: Sequence[Path] = (),
) -> dict[str, str]:
    """Without a profile the process is only watched, and a profile that it inherits stays in force.

    `beneath` are libraries to preload after the usual one, which is built on first use.
    Raises EmulationError.
    """
    changed = _preloading([built_library(), *beneath], environment, watch)
    if watch:
        changed[LEDGER_VARIABLE] = str(watch.ledger)
    if profile:
        changed[PROFILE_VARIABLE] = to_variable(profile)
        changed[FLOORS_VARIABLE] = floors_variable(profile.cc) if profile.cc else ""
    if profile and profile.cc:
        changed.update(cache_variables(profile, environment))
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


def _preloading(
    libraries: Sequence[Path], environment: Mapping[str, str], watch: Watch | None
) -> dict[str, str]:
    if " " in str(libraries[0]) and watch:  # LD_PRELOAD takes a space for a separator
        links = [watch.ledger.with_name(library.name) for library in libraries]
        for link, library in zip(links, libraries):
            with suppress(FileExistsError):
                link.symlink_to(library)
        libraries = links
    ours = (LIBRARY_PREFIX, *(library.name for library in libraries))
    preloaded = re.split(r"[: ]", environment.get("LD_PRELOAD", ""))
    others = [path for path in preloaded if path and not Path(path).name.startswith(ours)]
    if " " not in str(libraries[0]):
        return {"LD_PRELOAD": ":".join([*map(str, libraries), *others])}
    folders = [*(str(library.parent) for library in libraries), environment.get("LD_LIBRARY_PATH")]
    return {
        "LD_PRELOAD": ":".join([*(library.name for library in libraries), *others]),
        "LD_LIBRARY_PATH": ":".join(dict.fromkeys(filter(None, folders))),
    }

"""Builds the simulated card's two libraries and its nvidia-smi, once for each version of their sources."""

from __future__ import annotations

import hashlib
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._core import cache_folder
from .._emulation import SIMULATION_HEADER, EmulationError, Recipe
from .calls import fallbacks

SOURCES = Path(__file__).with_name("card")
_DRIVER = "libcuda.so.1"
_DRIVERS_OTHER_NAMES = ("libcuda.so", "libnvidia-ml.so", "libnvidia-ml.so.1")


class Built(NamedTuple):
    runtime: Path
    driver: Path  # alone in its folder, so that the folder can go on a search path


def built_card() -> Built:
    runtime, driver = _recipe("runtime"), _recipe("driver", f"-Wl,-soname,{_DRIVER}")
    folder = cache_folder() / "simulation"
    paths = (folder / f"libsimulated-{runtime.digest()}.so", folder / driver.digest() / _DRIVER)
    with ThreadPoolExecutor() as pool:
        built = Built(*pool.map(Recipe.built, (runtime, driver), paths))
    for name in _DRIVERS_OTHER_NAMES:
        try:
            with suppress(FileExistsError):
                built.driver.with_name(name).symlink_to(_DRIVER)
        except OSError as error:
            raise EmulationError(f"cannot link {built.driver} (see GPUMATRIX_CACHE): {error}") from None
    return built


def folder_of_nvidia_smi() -> Path:
    """For the front of PATH. The machine's own nvidia-smi would speak of, and to, the machine's GPU."""
    command = [sys.executable, "-I", "-S", "-B", str(Path(__file__).with_name("nvidia_smi.py"))]
    script = os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    program = cache_folder() / "simulation" / hashlib.sha256(script).hexdigest()[:16] / "nvidia-smi"
    try:
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            draft = program.with_name(f"draft-{os.getpid()}")
            draft.write_bytes(script)
            draft.chmod(0o755)
            draft.replace(program)
    except OSError as error:
        raise EmulationError(f"cannot write {program} (see GPUMATRIX_CACHE): {error}") from None
    return program.parent


def _recipe(part: str, *flags: str) -> Recipe:
    sources = sorted((SOURCES / part).glob("*.[ch]"))
    headers = {
        file.name: file.read_text(encoding="utf-8") for file in (SIMULATION_HEADER, SOURCES / "card.h")
    }
    return Recipe(sources, {**headers, "fallbacks.c": fallbacks(part)}, flags)

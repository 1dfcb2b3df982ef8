"""Whether this machine can try a command, and whether it emulates or simulates the cards."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Sequence

from pytest_gpumatrix._core.hardware import Machine, Profile, probe, this_os
from pytest_gpumatrix._emulation import EmulationError, refusal
from pytest_gpumatrix._simulation import as_simulated, obstacle

from ..._answers.doctor import has_no_nvidia_device
from ..._base import UserError

_PYTHON = re.compile(r"python[\d.]*t?")
_INTERPRETER_LINE = re.compile(rb"#!\s*(?:\S*/env\s+)?(\S+)")


def prepared(
    profiles: Sequence[Profile], executable: str, simulate: bool
) -> tuple[list[Profile], Machine | None]:
    """The profiles as they will run, and the machine whose GPU runs them, which a simulation does not use.

    Raises UserError.
    """
    if this_os() not in ("linux", "wsl"):
        raise UserError(
            "try needs Linux or WSL, where a library can be preloaded; run it in WSL or a container"
        )
    if not (path := shutil.which(executable)):
        problem = "is not an executable file" if os.path.exists(executable) else "was not found"
        raise UserError(f"the command {executable!r} {problem}")
    if simulate:
        return _simulated(profiles, path, ""), None
    if has_no_nvidia_device(machine := probe()):
        profiles = _simulated(profiles, path, "this machine has no NVIDIA GPU, and ")
        print("gpumatrix: this machine has no NVIDIA GPU, so the cards are simulated", file=sys.stderr)
        return profiles, None
    for profile in profiles:
        if reason := refusal(profile, machine, allow_newer=True):
            raise UserError(f"{reason}; --simulate needs no GPU")
    return list(profiles), machine


def _simulated(profiles: Sequence[Profile], program: str, opening: str) -> list[Profile]:
    if reason := obstacle(_python_of(program)):
        raise UserError(opening + reason)
    try:
        return list(map(as_simulated, profiles))
    except EmulationError as error:
        raise UserError(f"{opening}{error}") from None


def _python_of(program: str) -> str | None:
    """The program itself, or the interpreter of a script such as pytest. A shell may start any."""
    try:
        with open(program, "rb") as file:
            line = _INTERPRETER_LINE.match(file.readline(4096))
    except OSError:
        line = None
    candidates = [program, *([os.fsdecode(line[1])] if line else [])]
    return next((each for each in candidates if _PYTHON.fullmatch(os.path.basename(each))), None)

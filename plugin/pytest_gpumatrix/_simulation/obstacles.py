"""Whether this machine, and an environment on it, can simulate a card."""

from __future__ import annotations

from pathlib import Path

from .._core import ProgramError, run_program
from .._core.hardware import this_os
from .._emulation import find_compiler

_SECONDS = 60
# Importing torch would take seconds.
_FIND_TORCH = """
import importlib.util, sys
sys.path[:] = [entry for entry in sys.path if entry]
print("\\ntorch:" + (getattr(importlib.util.find_spec("torch"), "origin", None) or ""))
"""


def obstacle(python: str | Path | None = None) -> str | None:
    """One line with the remedy, or None. Without `python`, only the machine is looked at."""
    if this_os() not in ("linux", "wsl"):
        remedy = "run it in WSL" if this_os() == "windows" else "run it in a Linux container"
        return f"simulating a card needs Linux or WSL, where a library can be preloaded; {remedy}"
    if not find_compiler():
        return "simulating a card needs a C compiler; install gcc or name one in CC"
    return _torch_obstacle(python) if python else None


def _torch_obstacle(python: str | Path) -> str | None:
    try:
        answer = run_program([python, "-B", "-c", _FIND_TORCH], seconds=_SECONDS).stdout
    except ProgramError as error:
        return f"cannot ask {python} for its torch: {error}"
    origin = answer.rpartition("\ntorch:")[2].strip()
    if origin and any(Path(origin).parent.glob("lib/libtorch_cuda*.so")):
        return None
    found = "a build without CUDA" if origin else "no torch"
    return (
        f"simulating a card needs a CUDA build of torch, and {python} has {found}; "
        "install the one that `gpumatrix advise --gpu CARD` names (it needs no GPU)"
    )

"""Asks the library in this very process what it enforces. Variables alone prove nothing."""

from __future__ import annotations

import ctypes
from array import array
from typing import Any

from .._core.hardware import PROFILE_VARIABLE, Profile
from .errors import EmulationError
from .layout import THREAD_SLOTS
from .variables import to_variable


def is_loaded() -> bool:
    return _profile_in_force() is not None


def prove_loaded(profile: Profile) -> None:
    if _profile_in_force() != to_variable(profile):
        raise EmulationError(
            f"this process should run under the profile {profile.name}, but its library "
            f"is not preloaded first, so no test may run. Keep LD_PRELOAD and {PROFILE_VARIABLE} together"
        )


def diverts_managed_memory() -> bool:
    """Whether managed allocations of this process and its children are served from pinned host memory."""
    ask = _function("gpumatrix_diverts_managed_memory")
    return bool(ask and is_loaded() and ask())


def launches_by_thread() -> list[int]:
    """Of this process. A thread's are at its native id, modulo the list's length."""
    counts = (ctypes.c_uint64 * THREAD_SLOTS).in_dll(ctypes.CDLL(None), "gpumatrix_launches_by_thread")
    return array("Q", bytes(counts)).tolist()


def _profile_in_force() -> str | None:
    """Empty where the process is only watched."""
    ask = _function("gpumatrix_profile")
    if ask is None:
        return None
    ask.restype = ctypes.c_char_p
    answer = ask()
    return None if answer is None else str(answer.decode())


def _function(name: str) -> Any:
    try:
        return getattr(ctypes.CDLL(None), name)
    except (AttributeError, OSError, TypeError):
        return None

"""Why a stack did not get as far as its checks, and whether its versions or the machine are to blame."""

from __future__ import annotations

import re
from typing import Literal

from pytest_gpumatrix._core.records import Setback, Stack

from ..._base.uv import OUT_OF_REACH, gist, without_logins

_MACHINE_FAULTS = {
    "the disk is full": r"No space left on device|Disk quota exceeded|not enough space on the disk",
    "a folder cannot be written": r"Permission denied|Read-only file system|Access is denied",
    "the package index cannot be reached": OUT_OF_REACH,
    "the package index gives no upload dates, which `as_of` needs": r"has no publish time",
    "a compiler or build tool is missing": (
        r"\b(?:nvcc|gcc|g\+\+|cc|c\+\+|cmake|make|ninja|cargo|git)'?(?::| failed:) "
        r"(?:command not found|not found|No such file)|is not recognized as an internal or external command"
        r"|No CMAKE_\w+_COMPILER could be found|CMAKE_\w+_COMPILER not set|Could not find compiler set in"
        r"|CUDA Toolkit not found|Could not find nvcc|Failed to find nvcc|CUDA_HOME environment variable"
        r"|Microsoft Visual C\+\+ [\d.]+ or greater is required|can't find Rust compiler"
        r"|Python\.h: No such file"
    ),
    "the CUDA toolkit cannot build for this card": r"Unsupported gpu architecture",
    "the machine ran out of memory": r"Cannot allocate memory|Killed signal terminated|\bMemoryError\b",
    "the NVIDIA driver is missing or too old": (
        r"libcuda\.so[.\d]*: cannot open|CUDA driver version is insufficient|driver on your system is too old"
        r"|Found no NVIDIA driver"
    ),
}


class StackError(Exception):
    """It costs one stack, which gets a record that says why."""

    def __init__(self, blame: Literal["stack", "machine"], reason: str, detail: str = "") -> None:
        super().__init__(blame, reason, detail)
        self.setback = Setback(blame, without_logins(reason), without_logins(detail))
        self.stack: Stack | None = None  # what was installed, if it got that far

    def __str__(self) -> str:
        return self.setback.reason


def failure(what: str, output: str, status: int = 1) -> StackError:
    """`what` failed with this output. The stack is to blame unless the output shows otherwise."""
    if status in (-9, -15, -2):
        return StackError("machine", f"{what}: it was killed by signal {-status}", output)
    for fault, pattern in _MACHINE_FAULTS.items():
        if re.search(pattern, output):
            return StackError("machine", f"{fault}: {gist(output)}", output)
    return StackError("stack", f"{what}: {gist(output) or f'exit status {status}'}", output)


def machine_error(error: OSError) -> StackError:
    place = f" ({error.filename})" if error.filename else ""
    return StackError("machine", f"{error.strerror or error}{place}")

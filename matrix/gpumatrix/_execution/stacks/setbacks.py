"""Why a stack did not get as far as its checks, and whether its versions or the machine are to blame."""

from __future__ import annotations

import re
from typing import Literal

from pytest_gpumatrix._core.records import Setback, Stack

from ..._base.index import shown

_MACHINE_FAULTS = {
    "the disk is full": r"No space left on device|Disk quota exceeded|not enough space on the disk",
    "a folder cannot be written": r"Permission denied|Read-only file system|Access is denied",
    "the package index cannot be reached": (
        r"error sending request|dns error|Failed to fetch|Request failed after|Connection (?:refused|reset)"
        r"|network was disabled|Network connectivity is disabled|network timeout|operation timed out"
        r"|HTTP status (?:server|client) error|invalid peer certificate|authentication credentials"
        r"|Could not resolve host|Network is unreachable|Temporary failure in name resolution"
        r"|Failed to download(?! and build)"
    ),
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
_ERROR_LINE = re.compile(r"[\w.]*(?:Error|Exception)\b|error:|fatal:|cause:|Fatal Python error")


class StackError(Exception):
    """It costs one stack, which gets a record that says why."""

    def __init__(self, blame: Literal["stack", "machine"], reason: str, detail: str = "") -> None:
        super().__init__(blame, reason, detail)
        self.setback = Setback(blame, _without_logins(reason), _without_logins(detail))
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


def gist(output: str) -> str:
    """The part of an installer's or Python's output that says what went wrong, on one line."""
    if because := re.search(r"(?s)Because .*?(?=\n\s*\n|\Z)", output):
        return " ".join(because[0].split())[:400]
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = list(filter(_ERROR_LINE.match, lines))
    return (errors or lines or [""])[-1][:400]


def _without_logins(text: str) -> str:
    return re.sub(r"\b[a-z+]+://[^\s`'\"]+", lambda url: shown(url[0]), text)

"""Tells a fault of the machine from a library's. The patterns are narrow, since a match hides a failure."""

from __future__ import annotations

import re
from functools import lru_cache

_FAULTS = {
    "the disk is full": r"No space left on device|Disk quota exceeded|There is not enough space on the disk",
    "there is no network": (
        r"Temporary failure in name resolution|Name or service not known|Network is unreachable"
        r"|getaddrinfo failed|nodename nor servname provided|We couldn't connect to 'https://"
    ),
    "the GPU is busy": (
        r"CUDA-capable device(?:s are|\(s\) is/are) busy or unavailable|cudaErrorDevicesUnavailable"
    ),
    "the driver is too old": (
        r"CUDA driver version is insufficient|NVIDIA driver on your system is too old"
        r"|PTX was compiled with an unsupported toolchain"
    ),
    "the driver is broken": (
        r"Driver/library version mismatch|unsupported display driver / cuda driver combination"
        r"|forward compatibility was attempted on non supported HW|Found no NVIDIA driver on your system"
        r"|CUDA driver initialization failed|Error 802: system not yet initialized"
        r"|uncorrectable ECC error encountered|GPU has fallen off the bus"
    ),
    "a compiler is missing": (
        r"Failed to find C compiler|No working C\+\+ compiler found|Compiler: \S+ is not found"
        r"|Ninja is required to load C\+\+ extensions|CUDA_HOME environment variable is not set"
        r"|No such file or directory: '(?:[^']*/)?(?:nvcc|gcc|g\+\+|cc|c\+\+)'"
        r"|\b(?:nvcc|gcc|g\+\+|cc|c\+\+): (?:command )?not found|Python\.h: No such file or directory"
        r"|Cannot find compiler 'cl\.exe' in PATH"
    ),
    "the scheduler ended the job": (
        r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT|worker was ended from outside"
    ),
}
# Plain words are found many times faster than a pattern with this many branches.
_HINTS = (
    *("space", "quota", "name", "Name", "etwork", "getaddr", "connect", "navailable", "river", "toolchain"),
    *("compatibility", "Error 802", "ECC", "bus", "ompiler", "Ninja", "CUDA_HOME", "No such", "not found"),
    *("CANCELLED", "outside"),
)
_PATTERNS = {fault: re.compile(pattern) for fault, pattern in _FAULTS.items()}
_SIZE = r"(\d{1,9}(?:\.\d{1,9})?) (bytes|KiB|MiB|GiB)"
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_RAISED = re.compile(r"^E {2,}(.*)", re.MULTILINE)
_ASSERTION = re.compile(r"AssertionError|assert |Failed: ")


@lru_cache(maxsize=4096)
def machine_fault(reason: str, detail: str) -> str | None:
    """The fault in words, if the error shows one."""
    message = error_message(reason, detail)
    if _ASSERTION.match(reason):  # the test's own verdict, which may quote any message that it expected
        return None
    if "out of memory" in message and _others_hold_the_memory(message):
        return "other processes hold the GPU's memory"
    if not any(hint in message for hint in _HINTS):
        return None
    return next((fault for fault, pattern in _PATTERNS.items() if pattern.search(message)), None)


def error_message(reason: str, detail: str) -> str:
    """What was raised or printed, without the source lines that pytest's tracebacks quote."""
    raised = _RAISED.findall(detail) or [line for line in detail.splitlines() if line[:1] not in " >"]
    return "\n".join([reason, *raised])


def _others_hold_the_memory(message: str) -> bool:
    """Whether, by torch's figures, others hold most of the card, and the request would fit without them."""
    wanted = _size(message, rf"Tried to allocate {_SIZE}")
    total = _size(message, rf"total capa\w+ of {_SIZE}|{_SIZE} total capacity")
    free = _size(message, rf"{_SIZE} (?:is )?free")
    own = _size(message, rf"this process has {_SIZE}|{_SIZE} reserved in total")
    if own is None:
        allocated = _size(message, rf"{_SIZE} is allocated by PyTorch")
        own = None if allocated is None else allocated + (_size(message, rf"{_SIZE} is reserved by") or 0)
    if wanted is None or total is None or free is None or own is None:
        return False
    return total - free - own > total / 2 and own + wanted < total * 0.9


def _size(message: str, pattern: str) -> float | None:
    found = re.search(pattern, message)
    if not found:
        return None
    number, unit = filter(None, found.groups())
    return float(number) * _UNITS[unit]

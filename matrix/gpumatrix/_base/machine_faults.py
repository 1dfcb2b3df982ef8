"""Tells a fault of the machine from a library's. The patterns are narrow, since a match hides a failure."""

from __future__ import annotations

import re
from functools import lru_cache

from pytest_gpumatrix._core.records import Result

SCHEDULER = "the scheduler ended the job"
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
    SCHEDULER: (
        r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT|worker was ended from outside"
        r"|job passed its memory limit"
    ),
}
# Plain words are found many times faster than a pattern with this many branches.
_HINTS = (
    *("space", "quota", "name", "Name", "etwork", "getaddr", "connect", "navailable", "river", "toolchain"),
    *("compatibility", "Error 802", "ECC", "bus", "ompiler", "Ninja", "CUDA_HOME", "No such", "not found"),
    *("CANCELLED", "outside", "memory limit"),
)
_PATTERNS = {fault: re.compile(pattern) for fault, pattern in _FAULTS.items()}
_SIZE = r"(\d{1,9}(?:\.\d{1,9})?) (bytes|KiB|MiB|GiB)"
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_RAISED = re.compile(r"^E {2,}(.*)", re.MULTILINE)
_HANDLED = "During handling of the above exception, another exception occurred:"
_WARNING = re.compile(r"\bwarning: .*", re.IGNORECASE)  # an error may quote a program's whole output
#: How C++ and CUDA libraries announce that they are about to end the process.
_LAST_WORDS = re.compile(r"^\s*what\(\):|^Error .* at line \d+ in file |\bCUDA error: ")
_ASSERTION = re.compile(r"AssertionError|assert |Failed: ")


def excusing_fault(result: Result) -> str | None:
    """The machine's fault in words, if that ended the check. What it merely printed excuses nothing."""
    if result.outcome not in ("crashed", "hung"):
        return machine_fault(result.reason, "") if result.outcome == "skipped" else _raised_fault(result)
    how, _, last_line = result.reason.partition("; last output: ")
    if re.search("SIGTERM|SIGKILL|from outside", how):
        was_cancelled = _PATTERNS[SCHEDULER].search(error_message(result.reason, result.detail))
        return SCHEDULER if was_cancelled else None
    gave_up = re.search("SIGABRT|an abort|exited with status", how) and _LAST_WORDS.search(last_line)
    return machine_fault(last_line, "") if gave_up else None


def _raised_fault(result: Result) -> str | None:
    if result.error:
        return machine_fault(result.reason, result.error)
    # An exception that was handled before the last one is not its cause.
    return machine_fault(result.reason, "\n".join(_RAISED.findall(result.detail.rpartition(_HANDLED)[2])))


@lru_cache(maxsize=4096)
def machine_fault(reason: str, detail: str) -> str | None:
    """The fault in words, if the error shows one."""
    if _ASSERTION.match(reason):  # the test's own verdict, which may quote any message that it expected
        return None
    message = _WARNING.sub("", error_message(reason, detail))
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

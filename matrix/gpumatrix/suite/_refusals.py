"""Errors that are no fault of a library. Each is named in advance; any other error fails the check."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from pytest_gpumatrix import unsupported
from pytest_gpumatrix._core.machine_faults import fault_in_error

#: These checks ask for so little that only other processes can have filled the card.
_CARD_IS_FULL = "CUDA error: out of memory"


def line_with(pattern: str, text: str) -> str | None:
    return next((line.strip() for line in text.splitlines() if re.search(pattern, line, re.IGNORECASE)), None)


@contextmanager
def unsupported_on(pattern: str, reason: str = "") -> Iterator[None]:
    """A library's own refusal ends the check as unsupported, by default in the library's words."""
    try:
        yield
    except Exception as error:
        if line := line_with(pattern, str(error)):
            unsupported(reason or line)
        raise


@contextmanager
def skip_on_machine_fault() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        for line in str(error).splitlines():
            if _CARD_IS_FULL in line or fault_in_error(line):
                pytest.skip(f"the machine cannot run it: {line.strip()}")
        raise


def need_host_compiler(*names: str | None) -> None:
    """Skips the check unless one of these compilers, or on Windows MSVC, is on the PATH."""
    candidates = ["cl"] if sys.platform == "win32" else [name for name in names if name]
    if not any(map(shutil.which, candidates)):
        pytest.skip(f"no host compiler: found none of {', '.join(candidates)} on the PATH")

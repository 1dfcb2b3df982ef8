"""The supervisor loads the top conftest.py files itself. An `exit(0)` there must not look like success."""

from __future__ import annotations

import ctypes
import faulthandler
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from .crash_log import signal_on_native_exit


@contextmanager
def exits_are_failures() -> Iterator[None]:
    """Shows the stack, and ends with a status other than 0."""
    errors, process, end_at_once = os.dup(2), os.getpid(), os._exit  # before pytest captures

    def dump_and_fail(status: int) -> NoReturn:
        if os.getpid() == process:
            os.write(errors, b"gpumatrix: the process was ended before any test was collected\n")
            faulthandler.dump_traceback(errors)
            status = status or 1
        end_at_once(status)

    os._exit = dump_and_fail
    try:
        with _native_exit_fails(errors):
            yield
    finally:
        os._exit = end_at_once
        os.close(errors)


@contextmanager
def _native_exit_fails(errors: int) -> Iterator[None]:
    if sys.platform == "win32":
        yield
    else:
        # With C's _exit as its handler, a signal ends the process with its own number as the status.
        libc = ctypes.CDLL(None)
        libc.signal.restype, libc.signal.argtypes = ctypes.c_void_p, (ctypes.c_int, ctypes.c_void_p)
        before = libc.signal(signal.SIGURG, libc["_exit"])
        faulthandler.register(signal.SIGURG, errors, chain=True)
        signal_on_native_exit()
        try:
            yield
        finally:
            faulthandler.unregister(signal.SIGURG)
            libc.signal(signal.SIGURG, before)

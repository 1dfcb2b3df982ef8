"""Gives a recorded pytest without workers a parent, which sees how it ends and adds that to the record."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from .._core import run_in_foreground
from .progress import Progress

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")
_SET_DEATH_SIGNAL = 1  # from linux/prctl.h
_SECONDS_TO_HEED = 0.5


class Ending(NamedTuple):
    status: int  # negative for a signal
    progress: Progress
    from_outside: bool  # the watcher was told to end it


def new_progress_file() -> Path:
    handle, path = tempfile.mkstemp(prefix="gpumatrix-progress-")
    os.close(handle)
    return Path(path)


def why_no_fork() -> str:
    """Only the thread that forks goes on, and CUDA does not survive a fork."""
    from .._session.marks import started_cuda

    if sys.platform != "linux":
        return "another program called pytest"
    if len(sys._current_frames()) > 1 or started_cuda():
        return "a program with threads or a CUDA context called pytest"
    return ""


def watch_fork(progress: Path, on_end: Callable[[Ending], bool]) -> None:
    """Returns in the child alone, which goes on as the run. Linux only."""
    import ctypes

    heeded = {signal.SIGCHLD, *(signal.Signals[name] for name in _PASSED_ON)}
    heeded -= {number for number in heeded - {signal.SIGCHLD} if signal.getsignal(number) == signal.SIG_IGN}
    _flush()
    if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:  # the child's status would be lost
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, heeded)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of native threads, such as a BLAS library's, which expect forks
            child = os.fork()
        if child:
            _end_like(_await(child, heeded, progress), progress, on_end)
        ctypes.CDLL(None).prctl(_SET_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def watch_restart(
    environment: Mapping[str, str], progress: Path, on_end: Callable[[Ending], bool]
) -> NoReturn:
    """Where there is no fork."""
    words = getattr(sys, "orig_argv", ["", "-m", "pytest", *sys.argv[1:]])[1:]
    _flush()
    status = run_in_foreground([sys.executable, *words], env=environment)
    _end_like((status, False), progress, on_end)


def _await(child: int, heeded: set[signal.Signals], progress: Path) -> tuple[int, bool]:
    was_told, interrupt_at = False, None
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        sent = signal.sigtimedwait(heeded, 0.05)
        if sent and sent.si_signo != signal.SIGCHLD:
            was_told |= sent.si_signo in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
            if sent.si_signo != signal.SIGINT:
                os.kill(child, sent.si_signo)
            elif sent.si_pid:  # not the terminal's, which has reached the child too
                interrupt_at = time.monotonic() + _SECONDS_TO_HEED
        if interrupt_at and time.monotonic() > interrupt_at:
            interrupt_at = None
            # It may have been sent to the whole group, and a second one would cut the teardown short.
            if not Progress.read(progress).was_interrupted:
                os.kill(child, signal.SIGINT)
    return os.waitstatus_to_exitcode(ended[1]), was_told


def _end_like(ended: tuple[int, bool], progress: Path, on_end: Callable[[Ending], bool]) -> NoReturn:
    status, was_told = ended
    try:
        if on_end(Ending(status, Progress.read(progress), was_told)):
            status = status or 1  # a native exit(0) is no success
    except Exception as error:
        print(f"gpumatrix: cannot record how pytest ended: {error}", file=sys.stderr)
        status = status or 1
    finally:
        progress.unlink(missing_ok=True)
        _flush()
        if status < 0:
            _die_of(-status)
        os._exit(status if status < 2**31 else status - 2**32)  # Windows' statuses have 32 bits


def _die_of(number: int) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the child's dump is the one to keep
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()

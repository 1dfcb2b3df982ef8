"""Keeps hold of every process that a program starts, so that none outlives its run. Linux only."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36  # from linux/prctl.h
_SECONDS_TO_DIE = 10  # a process that is stuck in the GPU's driver may never


class Descendants:
    """The processes below this one, but for the children that it had before."""

    def __init__(self) -> None:
        self._strangers = set(_children_by_parent().get(os.getpid(), ()))

    def send(self, number: int) -> bool:
        """Tells whether any process was left to get the signal."""
        children = _children_by_parent()
        found = [pid for pid in children.get(os.getpid(), ()) if pid not in self._strangers]
        for pid in found:
            found.extend(children.get(pid, ()))
        for pid in found:
            with suppress(OSError):
                os.kill(pid, number)
        return bool(found)

    def reap(self, but: int | None = None) -> None:
        """Collects the orphans that have ended."""
        for pid in set(_children_by_parent().get(os.getpid(), ())) - self._strangers - {but}:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)

    def kill(self) -> None:
        """Again and again, since one may start another meanwhile."""
        give_up = time.monotonic() + _SECONDS_TO_DIE
        while self.send(signal.SIGKILL) and time.monotonic() < give_up:
            time.sleep(0.01)
            self.reap()


@contextmanager
def holding_descendants() -> Iterator[Descendants]:
    """Orphans come to this process, daemons too. On the way out all are killed."""
    descendants = Descendants()
    _adopt_orphans(True)
    try:
        yield descendants
    finally:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
        descendants.kill()
        _adopt_orphans(False)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def watchdog() -> Iterator[Callable[[int], object]]:
    """Takes a process group, and kills it if this process is killed before it can tidy up."""
    script = 'read group && { read nothing; kill -s KILL -- "-$group"; }'  # its input ends when we do
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as shell:
        assert shell.stdin
        pipe = shell.stdin.fileno()
        try:
            yield lambda group: os.write(pipe, b"%d\n" % group)
        finally:
            shell.kill()


def _adopt_orphans(adopt: bool) -> None:
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (adopt, 0, 0, 0)))


def _children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):  # it has just ended
            parent = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(pid))
    return children

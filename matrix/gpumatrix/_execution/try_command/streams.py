"""Passes a program's input and output through, and keeps enough of the output to explain a failure."""

from __future__ import annotations

import os
import select
import stat
import sys
from contextlib import suppress
from typing import IO

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_CHUNK = 2**16
#: Versions are printed at the start, and errors at the end.
_KEPT_START, _KEPT_END = 2**18, 2**20


class Output:
    """Where ours is a terminal the program gets one too, and so keeps its colours and line buffering."""

    def __init__(self, only_to_stderr: bool) -> None:
        merged = only_to_stderr or os.path.sameopenfile(_STDOUT, _STDERR)
        channels = {ours: _channel(ours) for ours in ((_STDERR,) if merged else (_STDOUT, _STDERR))}
        self.stderr = channels[_STDERR][1]
        self.stdout = self.stderr if merged else channels[_STDOUT][1]
        self.sources = {source: ours for ours, (source, _) in channels.items()}
        self._unclosed = {end for channel in channels.values() for end in channel}
        self._start, self._end = bytearray(), bytearray()
        self._in_mid_line: dict[int, bool] = {}

    def hand_over(self) -> None:
        """Once the program has its ends, only its processes keep them open."""
        for end in {self.stdout, self.stderr}:
            self._unclosed.remove(end)
            os.close(end)

    def relay(self, source: int) -> None:
        try:
            chunk = os.read(source, _CHUNK)
        except OSError:  # how a terminal ends
            chunk = b""
        if not chunk:
            del self.sources[source]
            return
        (self._start if len(self._start) < _KEPT_START else self._end).extend(chunk)
        del self._end[:-_KEPT_END]
        self._in_mid_line[self.sources[source]] = not chunk.endswith(b"\n")
        _write_all(self.sources[source], chunk)

    def close(self) -> None:
        for end in self._unclosed:
            os.close(end)
        for ours, in_mid_line in self._in_mid_line.items():
            with suppress(OSError):
                os.write(ours, b"\n" if in_mid_line else b"")

    @property
    def text(self) -> str:
        gap = b"\n" if len(self._end) == _KEPT_END else b""
        return (self._start + gap + self._end).decode(errors="replace")


class Replay:
    """Gives each run the same input. Ours is read only as far as a run takes it, since it may never end."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._offset = 0
        self.pipe: IO[bytes] | None = None

    def start(self, pipe: IO[bytes]) -> None:
        os.set_blocking(pipe.fileno(), False)
        self.pipe, self._offset = pipe, 0

    def waits_for(self) -> tuple[list[int], list[int]]:
        """The descriptors to read and to write before `step`."""
        if not self.pipe:
            return [], []
        return ([], [self.pipe.fileno()]) if self._unsent() else ([_STDIN], [])

    def step(self) -> None:
        assert self.pipe
        try:
            if unsent := self._unsent():
                self._offset += os.write(self.pipe.fileno(), unsent)
            elif chunk := os.read(_STDIN, _CHUNK):
                self._spool.write(chunk)
                self._spool.flush()
            else:
                self.stop()
        except BrokenPipeError:  # the program wants no more
            self.stop()

    def stop(self) -> None:
        if self.pipe:
            self.pipe.close()
        self.pipe = None

    def _unsent(self) -> bytes:
        return os.pread(self._spool.fileno(), _CHUNK, self._offset)


def input_can_run_out() -> bool:
    """A terminal or a device serves any number of runs. A pipe or a file serves only the first."""
    try:
        return sys.__stdin__ is not None and not stat.S_ISCHR(os.fstat(_STDIN).st_mode)
    except OSError:
        return False


def _channel(ours: int) -> tuple[int, int]:
    """The end that we read, and the program's."""
    if not os.isatty(ours):
        return os.pipe()
    import fcntl  # not on Windows, where the command must still be able to say that it cannot run
    import termios
    import tty

    source, theirs = os.openpty()
    tty.setraw(theirs)  # our own terminal translates the line ends
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, fcntl.ioctl(ours, termios.TIOCGWINSZ, bytes(8)))
    return source, theirs


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])  # whoever shares it may have made it non-blocking
        data = data[os.write(descriptor, data) :]

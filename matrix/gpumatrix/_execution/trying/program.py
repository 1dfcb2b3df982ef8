"""Runs the user's program once, to the end of its last process."""

from __future__ import annotations

import math
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from ..._base import UserError
from .descendants import Descendants, holding_descendants, watchdog
from .streams import Output, Replay

#: For the program to tidy up after Ctrl-C, and for its helpers to follow it when it has ended.
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.05
_REAP_SECONDS = 1.0


@dataclass(frozen=True)
class Ended:
    exit_code: int | None  # negative for a signal; None if it passed its time limit
    output: str  # its start and its end
    left_working: bool = False  # a process that the program did not wait for went on using the GPU


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    seconds: float | None
    only_to_stderr: bool
    replay: Replay | None  # None lets it read our own input

    def run(self, environment: Mapping[str, str], launches: Callable[[], int]) -> Ended:
        with closing(Output(self.only_to_stderr)) as output:
            with watchdog() as kill_with_us, holding_descendants() as descendants:
                child = self._start(environment, output)
                kill_with_us(child.pid)
                try:
                    exit_code = self._wait(child, output, descendants)
                    launched = launches()
                    if exit_code is not None:
                        _linger(output, descendants)
                except KeyboardInterrupt:
                    descendants.send(signal.SIGINT)
                    _linger(output, descendants)
                    raise
                finally:
                    if self.replay:
                        self.replay.stop()
            child.poll()
            _drain(output)
        return Ended(exit_code, output.text, left_working=exit_code is not None and launches() > launched)

    def _start(self, environment: Mapping[str, str], output: Output) -> subprocess.Popen[bytes]:
        try:
            child = subprocess.Popen(
                self.command,
                env=environment,
                stdin=subprocess.PIPE if self.replay else None,
                stdout=output.stdout,
                stderr=output.stderr,
                start_new_session=True,  # or a script's `kill 0` would end us too
            )
        except OSError as error:
            raise UserError(f"{self.command[0]} cannot be run: {error.strerror}") from None
        output.hand_over()
        if self.replay and child.stdin:
            self.replay.start(child.stdin)
        return child

    def _wait(self, child: subprocess.Popen[bytes], output: Output, descendants: Descendants) -> int | None:
        reaped = time.monotonic()
        give_up = reaped + (self.seconds or math.inf)
        while child.poll() is None and (now := time.monotonic()) < give_up:
            _pass_through(output, self.replay)
            if now > reaped + _REAP_SECONDS:
                descendants.reap(but=child.pid)
                reaped = now
        return child.returncode


def _linger(output: Output, descendants: Descendants) -> None:
    give_up = time.monotonic() + _GRACE_SECONDS
    while descendants.send(0) and time.monotonic() < give_up:
        _pass_through(output, None)
        descendants.reap()


def _drain(output: Output) -> None:
    give_up = time.monotonic() + _GRACE_SECONDS
    while output.sources and time.monotonic() < give_up:
        _pass_through(output, None)


def _pass_through(output: Output, replay: Replay | None) -> None:
    to_read, to_write = replay.waits_for() if replay else ([], [])
    readable, writable, _ = select.select([*output.sources, *to_read], to_write, [], _POLL_SECONDS)
    for source in set(readable) - set(to_read):
        output.relay(source)
    if replay and (writable or set(readable) & set(to_read)):
        replay.step()

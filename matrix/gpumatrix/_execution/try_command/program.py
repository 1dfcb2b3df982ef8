"""Runs the user's program once, to the end of its last process."""

from __future__ import annotations

import math
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from pytest_gpumatrix._core import ProgramError, Supervised
from pytest_gpumatrix._emulation import Death, Observed, death_of

from ..._base import UserError
from .streams import Output, Replay

#: For the program to tidy up after Ctrl-C, and for its helpers to follow it when it has ended.
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Ended:
    exit_code: int | None  # negative for a signal; None if it passed its time limit
    output: str  # its start and its end
    left_working: bool = False  # a process that the program did not wait for went on using the GPU
    killed: tuple[str, ...] = ()  # names of the processes that had loaded the driver and outlived the program
    deaths: tuple[Death, ...] = ()  # of its other processes that used the GPU


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    seconds: float | None
    only_to_stderr: bool
    replay: Replay | None  # None lets it read our own input

    def run(self, environment: Mapping[str, str], observe: Callable[[], Observed]) -> Ended:
        with closing(Output(self.only_to_stderr)) as output:
            with self._start(environment, output) as program:
                try:
                    exit_code = self._wait(program, output)
                    launched = observe().launches
                    if exit_code is not None:
                        _linger(program, output)
                    killed = dict(observe().still_running)
                except KeyboardInterrupt:
                    program.interrupt()
                    _linger(program, output)
                    raise
                finally:
                    if self.replay:
                        self.replay.stop()
            _drain(output)
        seen = observe()
        deaths = [each for each in seen.deaths if each.pid != program.pid and each.pid not in killed]
        left_working = exit_code is not None and seen.launches > launched
        return Ended(exit_code, output.text, left_working, (*killed.values(),), _completed(deaths, program))

    def _start(self, environment: Mapping[str, str], output: Output) -> Supervised:
        stdin = subprocess.PIPE if self.replay else None
        try:
            program = Supervised(
                self.command, env=environment, stdin=stdin, stdout=output.stdout, stderr=output.stderr
            )
        except ProgramError as error:
            raise UserError(f"{self.command[0]} {error}") from None
        output.hand_over()
        if self.replay and program.stdin:
            self.replay.start(program.stdin)
        return program

    def _wait(self, program: Supervised, output: Output) -> int | None:
        give_up = time.monotonic() + (self.seconds or math.inf)
        while not program.wait(0 if output.sources else 0.01):
            if time.monotonic() > give_up:
                return None
            _pass_through(output, self.replay)
        return -9 if program.status is None else program.status  # it is killed when its watchdog dies


def _completed(deaths: list[Death], program: Supervised) -> tuple[Death, ...]:
    """An orphan has no parent under the watch to note how it ended, but its status has come to us."""
    codes = [(each, program.statuses.get(each.pid) if each.code is None else each.code) for each in deaths]
    return tuple(death_of(each.pid, each.name, code) for each, code in codes if code != 0)


def _linger(program: Supervised, output: Output) -> None:
    give_up = time.monotonic() + _GRACE_SECONDS
    while output.sources and not program.wait_for_all(0) and time.monotonic() < give_up:
        _pass_through(output, None)
    program.wait_for_all(give_up - time.monotonic())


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

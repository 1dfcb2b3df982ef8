"""Says which of the ledger's processes are still running, and which did not end well."""

from __future__ import annotations

import os
import signal
from collections import Counter
from typing import NamedTuple

from .layout import Ending, Involvement, Process, Totals
from .ledger import read_processes

#: A shell or a signal's handler reports a signal as 128 and the signal's number.
_BY_A_SHELL = 128


class Identity(NamedTuple):
    number: int
    started: int


class Running(NamedTuple):
    pid: int
    text: str  # its name, such as `python train.py`


class Death(NamedTuple):
    pid: int
    text: str  # a sentence
    code: int | None  # the exit status, or minus the signal; None if nobody saw it
    name: str = ""


class Processes(NamedTuple):
    running: dict[Identity, Running]
    dead: dict[Identity, Death]
    gave_up: set[Identity]  # those that ended with a refusal as the last thing that they met on the card
    launches: Counter[int]  # by process id


def other_processes(file: int, totals: Totals) -> Processes:
    """All but the one that asks."""
    listed = read_processes(file, totals)
    open_ended = {_identity(each) for each in listed if _is_other(each) and not each.ending}
    alive = {each for each in open_ended if _is_alive(each)}
    if alive != open_ended:  # one may have noted its exit since it was read
        listed = [new if old.number else old for old, new in zip(listed, read_processes(file, totals))]
    found = Processes({}, {}, set(), Counter())
    for process in filter(_is_other, listed):
        identity = _identity(process)
        found.launches[process.number] += process.launches
        if not process.ending and identity in alive:
            found.running[identity] = Running(process.number, _name(process))
        elif not _ended_well(process):
            found.dead[identity] = death_of(process.number, _name(process), _code(process))
        elif process.stopped:
            found.gave_up.add(identity)
    return found


def death_of(pid: int, name: str, code: int | None) -> Death:
    if code is None:
        ending = "was killed or crashed"
    elif code < 0:
        ending = f"died of {signal_name(-code)}"
    else:
        ending = f"exited with status {code}"
    return Death(pid, f"A process that used the GPU ({name}) {ending}.", code, name)


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _is_other(process: Process) -> bool:
    """The number is 0 while the entry is being written."""
    return process.number not in (0, os.getpid())


def _ended_well(process: Process) -> bool:
    if process.ending == Ending.REPLACED:
        return True
    if process.ending == Ending.SIGNALLED:
        return _was_stopped_by(process, process.code)
    if process.ending == Ending.EXITED:
        never_asked = process.involvement == Involvement.LOADED_DRIVER  # so the card was not its reason
        return never_asked or not process.code or _was_stopped_by(process, process.code - _BY_A_SHELL)
    return bool(process.stop_signals)


def _was_stopped_by(process: Process, number: int) -> bool:
    return number > 0 and bool(process.stop_signals >> number & 1)


def _code(process: Process) -> int | None:
    return {Ending.EXITED: process.code, Ending.SIGNALLED: -process.code}.get(process.ending)


def _identity(process: Process) -> Identity:
    return Identity(process.number, process.started)


def _name(process: Process) -> str:
    return str(process.name.decode(errors="replace"))


def _is_alive(process: Identity) -> bool:
    return started_at(process.number) == process.started


def started_at(number: int) -> int | None:
    """When a living process or thread began, in clock ticks since boot."""
    try:
        with open(f"/proc/{number}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        state, threads, started = fields[0], int(fields[17]), int(fields[19])
    except (OSError, IndexError):
        return None
    return started if state not in b"ZX" or threads > 1 else None

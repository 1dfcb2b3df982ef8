"""The file in which the preloaded library keeps what it sees."""

from __future__ import annotations

import os
from ctypes import Structure, sizeof
from pathlib import Path
from typing import TypeVar

from .layout import ENTRIES_ON_DISK, Ledger, Note, Process, Totals

_Entry = TypeVar("_Entry", bound=Structure)


def create_ledger(path: Path) -> None:
    """A sparse file. What every run needs is written out, so that it still has room if the disk fills up."""
    draft = path.with_suffix(".new")
    with draft.open("xb") as file:
        file.write(bytes(Ledger.processes.offset + ENTRIES_ON_DISK * sizeof(Process)))
        file.seek(Ledger.notes.offset)
        file.write(bytes(ENTRIES_ON_DISK * sizeof(Note)))
        file.truncate(sizeof(Ledger))
    draft.rename(path)


def forget_recent_peak(ledger: Path) -> None:
    """The library raises it again at the next allocation or launch."""
    with ledger.open("r+b", buffering=0) as file:
        file.seek(Ledger.totals.offset + Totals.recent_peak.offset)
        file.write(bytes(Totals.recent_peak.size))


def read_totals(file: int) -> Totals:
    return _read(file, Totals, Ledger.totals.offset, 1)[0]


def read_notes(file: int, totals: Totals) -> list[Note]:
    return _read(file, Note, Ledger.notes.offset, totals.notes_used)


def read_processes(file: int, totals: Totals) -> list[Process]:
    return _read(file, Process, Ledger.processes.offset, totals.processes_used)


def _read(file: int, kind: type[_Entry], offset: int, count: int) -> list[_Entry]:
    size = sizeof(kind)
    data = os.pread(file, count * size, offset) if count else b""
    return [kind.from_buffer_copy(data, at) for at in range(0, count * size, size)]

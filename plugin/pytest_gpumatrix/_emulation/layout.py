"""The ledger's layout. The library's C declarations are written from these, so the two cannot differ."""

from __future__ import annotations

from ctypes import Array, Structure, c_char, c_uint64
from enum import IntEnum
from typing import Any

MOST_CARDS, MOST_ACCOUNTS, MOST_PROCESSES, MOST_NOTES = 16, 256, 65536, 8192
#: So many entries of each list get their disk space when the file is made, and the rest when they are needed.
ENTRIES_ON_DISK = 32
#: A process also counts its launches by the remainder of the thread's id.
THREAD_SLOTS = 4096


class NoteKind(IntEnum):
    MISSING_CODE = 1
    SUBSTITUTED = 2
    DROPPED = 3
    REFUSED = 4
    DOUBT = 5
    NO_MEMORY = 6
    OWN_CODE = 7
    REBOUND = 8
    MADE_UP_READ = 9
    MADE_UP_SIZE = 10  # such a read, of a value that could choose the size of an allocation
    UNSTARTED = 11


class Involvement(IntEnum):
    LOADED_DRIVER = 1
    USED_CARD = 2  # it initialised the driver, asked what the card is, or stopped a process that did


class Ending(IntEnum):
    NOT_SEEN = 0
    EXITED = 1
    SIGNALLED = 2
    REPLACED = 3  # by exec


def _counters(*names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint64) for name in names]


class Totals(Structure):
    _fields_ = _counters(
        "launches",
        "failed_launches",
        "peak",
        "recent_peak",  # one more than the peak since the last mark, or 0
        "asked",
        "diverted",
        "stopped",  # whether no launch or allocation has followed the last refusal
        "incomplete",  # whether an entry found no room
        "accounts_used",
        "processes_used",
        "notes_used",
    )


class Account(Structure):
    _fields_ = (*_counters("process"), ("bytes", c_uint64 * MOST_CARDS))


class Process(Structure):
    _fields_ = (
        *_counters(
            "number",
            "started",  # in clock ticks since boot, which tells it from a later process with its number
            "launches",
            "involvement",
            "ending",
            "code",  # the exit status or the signal
            "stopped",  # as in the totals, where the next process would undo it
            "awaited",  # whether a wait has given the ending
            "stop_signals",  # a bit for each signal that a process above it sent to stop it
        ),
        ("name", c_char * 72),
    )


class Note(Structure):
    _fields_ = (*_counters("count", "kind", "bytes"), ("library", c_char * 256), ("text", c_char * 744))


class Ledger(Structure):
    _fields_ = (
        ("totals", Totals),
        ("accounts", Account * MOST_ACCOUNTS),
        ("processes", Process * MOST_PROCESSES),
        ("notes", Note * MOST_NOTES),
    )


def c_header() -> str:
    limits = {"MOST_CARDS": MOST_CARDS, "MOST_ACCOUNTS": MOST_ACCOUNTS, "ENTRIES_ON_DISK": ENTRIES_ON_DISK}
    limits["THREAD_SLOTS"] = THREAD_SLOTS
    enums: dict[str, Any] = {
        "": limits,
        "note_kind": NoteKind.__members__,
        "involvement": Involvement.__members__,
        "ending": Ending.__members__,
    }
    lines = [
        f"enum {name} {{ {', '.join(f'{key} = {int(value)}' for key, value in members.items())} }};"
        for name, members in enums.items()
    ]
    for structure in (Totals, Account, Process, Note, Ledger):
        fields = " ".join(_declaration(*field[:2]) for field in structure._fields_)
        lines.append(f"{_c_type(structure)} {{ {fields} }};")
    return "\n".join([*lines, ""])


def _declaration(name: str, kind: Any) -> str:
    if issubclass(kind, Array):
        return f"{_c_type(kind._type_)} {name}[{kind._length_}];"
    return f"{_c_type(kind)} {name};"


def _c_type(kind: Any) -> str:
    return {c_uint64: "counter", c_char: "char"}.get(kind) or f"struct {kind.__name__.lower()}"

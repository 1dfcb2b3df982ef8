"""What the preloaded library saw."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .layout import NoteKind
from .ledger import read_notes, read_totals
from .processes import Death, Identity, Running, other_processes

_MADE_UP = (NoteKind.MADE_UP_READ, NoteKind.MADE_UP_SIZE)
_INCOMPLETE = "not all that the run did could be kept: the disk is full (see TMPDIR), or there was too much"


class MissingCode(NamedTuple):
    library: str  # a file's name, without its folder
    kernel: str  # as the binary spells it, so C++ names are mangled; empty if the load itself failed


class Refusal(NamedTuple):
    library: str  # `cuBLAS`, or the file whose kernel was refused
    reason: str


@dataclass(frozen=True)
class Observed:
    """Programs recover from refusals, so each explains a failure and is not one by itself.

    A doubt outranks the program's own outcome: the run is then `untested`.
    """

    launches: int = 0  # kernels and graphs that the driver accepted
    peak_memory: int = 0  # bytes on the fullest card; under a profile with a size, with the allowance
    out_of_memory: int = 0  # bytes of a request that there was no room for, or 0
    missing_code: tuple[MissingCode, ...] = ()
    refusals: tuple[Refusal, ...] = ()  # floors of NVIDIA's libraries, shared memory, prefetches
    doubts: tuple[str, ...] = ()
    #: Libraries whose whole build has dropped the card, and that ran on: torch's, NVIDIA's, and those
    #: that come in a build for each of torch's. On the card itself they would fail.
    dropped: tuple[str, ...] = ()
    substituted: tuple[str, ...] = ()  # libraries in which the real chip's code ran for the card's
    own_code: tuple[str, ...] = ()  # libraries that ran the card's own PTX
    managed_diverted: int = 0  # managed allocations that were served from pinned host memory
    failed_launches: int = 0
    stopped: bool = False  # a process did nothing more on the card after a refusal or a lack of memory
    rebound: tuple[str, ...] = ()  # libraries that were opened without the RTLD_DEEPBIND that was asked for
    asked: int = 0  # calls that started the card or asked what it is
    deaths: tuple[Death, ...] = ()  # processes that used the card and did not end well, or ended unseen
    still_running: tuple[Running, ...] = ()  # living processes that loaded the driver, other than the reader
    #: On a simulated card, the lines that read a value which nothing had computed, and then other reads.
    made_up_reads: tuple[str, ...] = ()
    made_up_sizes: bool = False  # one of those values could have chosen the size of an allocation
    #: Libraries that could not start on a simulated card. Each is a doubt when it tries, and then fails
    #: without asking again, so this holds those from before a mark too, while their process lives.
    unstarted: tuple[str, ...] = ()
    launches_of_others: Counter[int] = field(default_factory=Counter, compare=False)  # by process id

    @property
    def ended_on_refusal(self) -> bool:
        """Whether the card lacked code, or refused something and got no work after that."""
        return bool(self.missing_code or (self.refusals and self.stopped and not self.out_of_memory))

    @property
    def torch_dropped(self) -> bool:
        return any(library.startswith("libtorch_cuda") for library in self.dropped)


class _Note(NamedTuple):
    kind: int
    library: str
    text: str


@dataclass
class Tally:
    """Running totals of some ledgers. The difference of two is what happened in between."""

    launches: int = 0
    peak: int = 0
    recent_peak: int = 0
    asked: int = 0
    diverted: int = 0
    failed_launches: int = 0
    stopped: bool = False
    incomplete: bool = False
    refused_bytes: int = 0
    notes: Counter[_Note] = field(default_factory=Counter)
    running: dict[Identity, Running] = field(default_factory=dict)
    dead: dict[Identity, Death] = field(default_factory=dict)
    gave_up: set[Identity] = field(default_factory=set)
    launches_of_others: Counter[int] = field(default_factory=Counter)

    def add(self, ledger: Path) -> None:
        file = os.open(ledger, os.O_RDONLY)
        try:
            totals = read_totals(file)
            notes = read_notes(file, totals)
            running, dead, gave_up, launches = other_processes(file, totals)
        finally:
            os.close(file)
        self.launches += totals.launches
        self.asked += totals.asked
        self.diverted += totals.diverted
        self.failed_launches += totals.failed_launches
        self.stopped |= bool(totals.stopped)
        self.incomplete |= bool(totals.incomplete)
        self.peak = max(self.peak, totals.peak)
        self.recent_peak = max(self.recent_peak, totals.recent_peak - 1)
        self.running.update(running)
        self.dead.update(dead)
        self.gave_up.update(gave_up)
        self.launches_of_others.update(launches)
        for note in notes:
            if note.count:
                self.notes[_Note(note.kind, _text(note.library), _text(note.text))] += note.count
                self.refused_bytes = note.bytes or self.refused_bytes

    def since(self, earlier: Tally | None) -> Observed:
        before = earlier or Tally()
        notes = self.notes - before.notes

        def of_kind(kind: NoteKind) -> list[_Note]:
            return [note for note in notes if note.kind == kind]

        def libraries(kind: NoteKind) -> tuple[str, ...]:
            return tuple(dict.fromkeys(note.library for note in of_kind(kind)))

        missing = [MissingCode(note.library, note.text) for note in of_kind(NoteKind.MISSING_CODE)]
        with_kernel = {each.library for each in missing if each.kernel}
        doubts = [note.text for note in of_kind(NoteKind.DOUBT)] + [_INCOMPLETE] * self.incomplete
        living = {str(os.getpid()), *(str(who.number) for who in self.running)}
        unstarted = [
            note.library
            for note in self.notes
            if note.kind == NoteKind.UNSTARTED and (note in notes or note.text in living)
        ]
        reads = dict.fromkeys(note.text for note in notes if note.kind in _MADE_UP)
        return Observed(
            launches=self.launches - before.launches,
            launches_of_others=self.launches_of_others - before.launches_of_others,
            peak_memory=self.recent_peak if earlier else self.peak,
            out_of_memory=self.refused_bytes if of_kind(NoteKind.NO_MEMORY) else 0,
            missing_code=tuple(each for each in missing if each.kernel or each.library not in with_kernel),
            refusals=tuple(Refusal(note.library, note.text) for note in of_kind(NoteKind.REFUSED)),
            doubts=tuple(dict.fromkeys(doubts)),
            dropped=libraries(NoteKind.DROPPED),
            substituted=libraries(NoteKind.SUBSTITUTED),
            own_code=libraries(NoteKind.OWN_CODE),
            managed_diverted=self.diverted - before.diverted,
            failed_launches=self.failed_launches - before.failed_launches,
            stopped=self.stopped or bool(self.gave_up - before.gave_up),
            rebound=libraries(NoteKind.REBOUND),
            made_up_reads=tuple(sorted(reads, key=lambda place: ":" not in place)),
            made_up_sizes=bool(of_kind(NoteKind.MADE_UP_SIZE)),
            unstarted=tuple(dict.fromkeys(unstarted)),
            asked=self.asked - before.asked,
            deaths=tuple(death for who, death in self.dead.items() if who not in before.dead),
            still_running=tuple(each for who, each in self.running.items() if who not in before.running),
        )


def _text(field: bytes) -> str:
    return field.decode(errors="replace")

"""What the preloaded library saw, and the file in which it keeps that."""

from __future__ import annotations

import struct
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

# The layout is `struct ledger` in preload/ledger.c.
# Launches, peak, recent peak + 1, diverted allocations, notes, failed launches, stopped.
_HEADER = struct.Struct("=5Q8x2Q")
_RECENT_PEAK_AT = 16
_NOTES_AT = 64 + 256 * 17 * 8  # past the header and the accounts of 256 processes
_NOTE = struct.Struct("=3Q256s744s")  # count, kind, bytes, library, text
_MOST_NOTES = 8192


class Finding(IntEnum):
    """`enum finding` in preload/preload.h."""

    MISSING_CODE = 1
    STAND_IN = 2
    DROPPED = 3
    REFUSED = 4
    DOUBT = 5
    OUT_OF_MEMORY = 6
    OWN_CODE = 7
    REBOUND = 8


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
    stand_ins: tuple[str, ...] = ()  # libraries in which the real chip's code ran for the card's
    own_code: tuple[str, ...] = ()  # libraries that ran the card's own PTX
    managed_diverted: int = 0  # managed allocations that were served from pinned host memory
    failed_launches: int = 0
    stopped: bool = False  # no launch or allocation followed the last refusal or lack of memory
    rebound: tuple[str, ...] = ()  # libraries that were opened without the RTLD_DEEPBIND that was asked for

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
    diverted: int = 0
    failed_launches: int = 0
    stopped: bool = False
    refused_bytes: int = 0
    notes: Counter[_Note] = field(default_factory=Counter)

    def add(self, ledger: Path) -> None:
        with ledger.open("rb") as file:
            header = _HEADER.unpack(file.read(_HEADER.size))
            launches, peak, recent_peak, diverted, notes, failed_launches, stopped = header
            file.seek(_NOTES_AT)
            entries = file.read(min(notes, _MOST_NOTES) * _NOTE.size)
        self.launches += launches
        self.diverted += diverted
        self.failed_launches += failed_launches
        self.stopped |= bool(stopped)
        self.peak, self.recent_peak = max(self.peak, peak), max(self.recent_peak, recent_peak - 1)
        for count, kind, size, library, text in _NOTE.iter_unpack(entries):
            if count:
                self.notes[_Note(kind, _text(library), _text(text))] += count
                self.refused_bytes = size or self.refused_bytes

    def since(self, earlier: Tally | None) -> Observed:
        before = earlier or Tally()
        notes = self.notes - before.notes

        def of_kind(kind: Finding) -> list[_Note]:
            return [note for note in notes if note.kind == kind]

        def libraries(kind: Finding) -> tuple[str, ...]:
            return tuple(dict.fromkeys(note.library for note in of_kind(kind)))

        missing = [MissingCode(note.library, note.text) for note in of_kind(Finding.MISSING_CODE)]
        with_kernel = {each.library for each in missing if each.kernel}
        return Observed(
            launches=self.launches - before.launches,
            peak_memory=self.recent_peak if earlier else self.peak,
            out_of_memory=self.refused_bytes if of_kind(Finding.OUT_OF_MEMORY) else 0,
            missing_code=tuple(each for each in missing if each.kernel or each.library not in with_kernel),
            refusals=tuple(Refusal(note.library, note.text) for note in of_kind(Finding.REFUSED)),
            doubts=tuple(dict.fromkeys(note.text for note in of_kind(Finding.DOUBT))),
            dropped=libraries(Finding.DROPPED),
            stand_ins=libraries(Finding.STAND_IN),
            own_code=libraries(Finding.OWN_CODE),
            managed_diverted=self.diverted - before.diverted,
            failed_launches=self.failed_launches - before.failed_launches,
            stopped=self.stopped,
            rebound=libraries(Finding.REBOUND),
        )


def create_ledger(path: Path) -> None:
    """A sparse file: only the pages that are written take room."""
    draft = path.with_suffix(".new")
    with draft.open("xb") as file:
        file.truncate(_NOTES_AT + _MOST_NOTES * _NOTE.size)
    draft.rename(path)


def forget_recent_peak(ledger: Path) -> None:
    """The library raises it again at the next allocation or launch."""
    with ledger.open("r+b", buffering=0) as file:
        file.seek(_RECENT_PEAK_AT)
        file.write(bytes(8))


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")

"""What NVIDIA's libraries refuse on older cards. Under a profile they see the real chip, and would not."""

from __future__ import annotations

from typing import NamedTuple

from ..capability import Capability
from ..data_files import load_data

_ANY_NUMBER = (-1, 2**31)


class LibraryFloor(NamedTuple):
    """The data file describes each field."""

    library: str
    subject: str
    numbers: tuple[int, int]
    outcome: str
    status: int
    reason: str


def floors_above(cc: Capability) -> list[LibraryFloor]:
    return [
        LibraryFloor(
            library=entry["library"],
            subject=entry["subject"],
            numbers=tuple(entry.get("numbers", _ANY_NUMBER)),
            outcome=entry["outcome"],
            status=entry.get("status", 0),
            reason=entry["reason"],
        )
        for entry in load_data("library_floors")["floors"]
        if cc < Capability.parse(entry["floor"])
    ]

"""A large set of names, kept as checksums: torch exports some fifty thousand symbols."""

from __future__ import annotations

import base64
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence


def place_of(name: str, checksums: Sequence[int]) -> int | None:
    """`checksums` are sorted."""
    checksum = zlib.crc32(name.encode(errors="replace"))
    place = bisect_left(checksums, checksum)
    return place if place < len(checksums) and checksums[place] == checksum else None


class NameSet:
    def __init__(self, names: Iterable[str] = ()) -> None:
        self.checksums = array("I", sorted({zlib.crc32(name.encode(errors="replace")) for name in names}))

    def __contains__(self, name: object) -> bool:
        return place_of(str(name), self.checksums) is not None

    def to_json(self) -> str:
        return base64.b64encode(self.checksums).decode()

    @classmethod
    def from_json(cls, text: str) -> NameSet:
        names = cls()
        names.checksums.frombytes(base64.b64decode(text))
        return names

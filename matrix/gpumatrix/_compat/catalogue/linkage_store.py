"""The files that hold what each catalogued build needs in order to load, and the hashes of its wheels."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..._base import UserError, replace_file
from ..._binaries import Linkage, NameSet, place_of
from .build import Build
from .store import family

_HASH_DIGITS = 20


class LinkageFile:
    """Of one family of distributions."""

    def __init__(self, folder: Path, package: str) -> None:
        self._path = folder / "linkage" / f"{family(package)}.json"
        self._names = _OfferedNames(self._path.with_suffix(".names"))
        try:
            self._entries: dict[str, Any] = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        except ValueError as error:
            raise UserError(f"{self._path}: is damaged ({error}); restore it or delete it") from None

    def __contains__(self, build: Build) -> bool:
        return _key(build) in self._entries

    def linkage(self, build: Build) -> Linkage:
        return Linkage.from_json(self._entries[_key(build)], _NamesOfWheel(self._names, _key(build)))

    def has_hash(self, build: Build, sha256: str) -> bool:
        """Of its wheel, or of the one for another Python that was published with it."""
        return sha256[:_HASH_DIGITS].lower() in self._entries.get(_key(build), {}).get("hashes", "").split()

    def add(self, build: Build, linkage: Linkage) -> None:
        self._entries[_key(build)] = linkage.to_json()
        if isinstance(linkage.offers, NameSet) and linkage.offers.checksums:
            self._names.add(_key(build), linkage.offers)

    def set_hashes(self, build: Build, hashes: Iterable[str]) -> None:
        self._entries[_key(build)]["hashes"] = " ".join(sorted({each[:_HASH_DIGITS] for each in hashes}))

    def save(self) -> None:
        self._names.save()
        lines = (
            f"{json.dumps(wheel)}: {json.dumps(entry)}" for wheel, entry in sorted(self._entries.items())
        )
        replace_file(self._path, "{\n" + ",\n".join(lines) + "\n}\n")


def _key(build: Build) -> str:
    return f"{build.wheel} on {build.os}"  # a wheel for any platform serves both


class _OfferedNames:
    """The symbols and modules of all the wheels in one table, since releases share most of theirs.

    The file has a line of JSON with the `wheels` and some `sets` of them, each a bit mask in hex. Then come
    the names' sorted checksums, of four bytes each, and for each name the number of its set, in two bytes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._added: dict[str, NameSet] = {}

    def holds(self, wheel: str, name: str) -> bool:
        wheels, sets, checksums, set_numbers = self._table
        place = place_of(name, checksums) if wheel in wheels else None
        return place is not None and bool(int(sets[set_numbers[place]], 16) >> wheels[wheel] & 1)

    def knows(self, name: str) -> bool:
        return place_of(name, self._table[2]) is not None

    def add(self, wheel: str, names: NameSet) -> None:
        self._added[wheel] = names

    def save(self) -> None:
        if not self._added:
            return
        wheels, sets, checksums, set_numbers = self._table
        masks = {checksum: int(sets[number], 16) for checksum, number in zip(checksums, set_numbers)}
        for wheel, names in self._added.items():
            bit = 1 << wheels.setdefault(wheel, len(wheels))
            for checksum in names.checksums:
                masks[checksum] = masks.get(checksum, 0) | bit
        numbers = {mask: number for number, mask in enumerate(sorted(set(masks.values())))}
        header = json.dumps({"wheels": list(wheels), "sets": [f"{mask:x}" for mask in numbers]})
        checksums = array("I", sorted(masks))
        set_numbers = array("H", [numbers[masks[checksum]] for checksum in checksums])
        replace_file(self._path, f"{header}\n".encode() + checksums.tobytes() + set_numbers.tobytes())
        self._added.clear()
        del self._table

    @cached_property
    def _table(self) -> tuple[dict[str, int], list[str], array[int], array[int]]:
        if not self._path.exists():
            return {}, [], array("I"), array("H")
        line, _, data = self._path.read_bytes().partition(b"\n")
        header, middle = json.loads(line), len(data) // 6 * 4
        wheels = {wheel: bit for bit, wheel in enumerate(header["wheels"])}
        return wheels, header["sets"], array("I", data[:middle]), array("H", data[middle:])


@dataclass(frozen=True)
class _NamesOfWheel:
    table: _OfferedNames
    wheel: str

    def __contains__(self, name: object) -> bool:
        """A module's name that no release spells out may come from an extension."""
        asked = str(name)
        return self.table.holds(self.wheel, asked) or (":" in asked[:-1] and not self.table.knows(asked))

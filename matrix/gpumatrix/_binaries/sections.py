"""The sections of an ELF or PE file, and those among them that hold GPU code."""

from __future__ import annotations

import struct
from typing import NamedTuple

from .sources import Corrupt, Source, check_range

ELF_MAGIC, PE_MAGIC = b"\x7fELF", b"MZ"
#: A section's name -> whether it holds separately compiled objects. PE cuts names to eight bytes.
_ELF_NAMES = {b".nv_fatbin": False, b"__nv_relfatbin": True}
_PE_NAMES = {name[:8]: objects for name, objects in _ELF_NAMES.items()}
_SECTION_LIMIT, _NAMES_LIMIT = 200_000, 2**24
_NO_BITS, _STRING_TABLE, _NUMBER_IS_ELSEWHERE = 8, 3, 0xFFFF


class Section(NamedTuple):
    offset: int
    size: int
    holds_objects: bool


class NamedSection(NamedTuple):
    name: bytes
    offset: int
    size: int
    address: int = 0  # in a PE file, where it lies in memory


class ElfHeader(NamedTuple):
    entry_layout: str
    table_offset: int
    entry_size: int
    entries: int
    names_index: int


class _ElfEntry(NamedTuple):
    name: int
    kind: int
    offset: int
    size: int
    link: int


def elf_header(source: Source) -> ElfHeader:
    width, order = source.read(4, 2)
    if width not in {1, 2} or order not in {1, 2}:
        raise Corrupt("is corrupt: its ELF header names no known word size or byte order")
    endian = "<" if order == 1 else ">"
    header, entry = ("32xI10xHHH", "II8xIII12x") if width == 1 else ("40xQ10xHHH", "II16xQQI20x")
    table_offset, entry_size, count, names_index = unpack(endian + header, source, 0)
    return ElfHeader(endian + entry, table_offset, entry_size, count, names_index)


def elf_sections(source: Source, header: ElfHeader) -> list[Section]:
    return _with_gpu_code(all_elf_sections(source, header), _ELF_NAMES)


def pe_sections(source: Source) -> list[Section]:
    return _with_gpu_code(all_pe_sections(source), _PE_NAMES)


def _with_gpu_code(sections: list[NamedSection], names: dict[bytes, bool]) -> list[Section]:
    return [Section(each.offset, each.size, names[each.name]) for each in sections if each.name in names]


def all_elf_sections(source: Source, header: ElfHeader) -> list[NamedSection]:
    if not header.table_offset:
        raise Corrupt("has no section table (it is stripped or corrupt), so its GPU code cannot be found")
    if header.entry_size != struct.calcsize(header.entry_layout):
        raise Corrupt(f"is corrupt: its section headers claim {header.entry_size} bytes each")
    check_range(source, header.table_offset, header.entry_size, "its section table")
    first = _ElfEntry(*unpack(header.entry_layout, source, header.table_offset))
    count = header.entries or first.size  # the first entry holds the numbers that the header has no room for
    names_index = first.link if header.names_index == _NUMBER_IS_ELSEWHERE else header.names_index
    check_range(source, header.table_offset, count * header.entry_size, "its section table")
    if count > _SECTION_LIMIT:
        raise Corrupt(f"has more than the limit of {_SECTION_LIMIT:,} sections")
    table = source.read(header.table_offset, count * header.entry_size)
    entries = [_ElfEntry(*fields) for fields in struct.iter_unpack(header.entry_layout, table)]
    if names_index >= count or entries[names_index].kind != _STRING_TABLE:
        raise Corrupt("is corrupt: its section names are missing")
    stored = [entry for entry in entries if entry.kind not in {0, _NO_BITS}]
    for entry in stored:
        check_range(source, entry.offset, entry.size, "a section")
    if entries[names_index].size > _NAMES_LIMIT:
        raise Corrupt(f"has more than the limit of {_NAMES_LIMIT // 2**20} MiB of section names")
    names = source.read(entries[names_index].offset, entries[names_index].size)
    if names[:1] != b"\0" or names[-1:] != b"\0" or any(entry.name >= len(names) for entry in stored):
        raise Corrupt("is corrupt: its section names are damaged")
    return [NamedSection(names[e.name : e.name + 16].partition(b"\0")[0], e.offset, e.size) for e in stored]


def all_pe_sections(source: Source) -> list[NamedSection]:
    (start,) = unpack("<I", source, 0x3C)
    if source.read(start, 4) != b"PE\0\0":
        raise Corrupt("is corrupt: its PE signature is missing")
    count, optional_size = unpack("<6xH12xH2x", source, start)
    if not count:
        raise Corrupt("is corrupt: it has no sections")
    table = source.read(start + 24 + optional_size, count * 40)
    sections = []
    for name, virtual_size, address, raw_size, offset in struct.iter_unpack("<8sIIII16x", table):
        if raw_size:
            check_range(source, offset, raw_size, "a section")
        size = min(virtual_size or raw_size, raw_size)
        sections.append(NamedSection(name.rstrip(b"\0"), offset, size, address))
    return sections


def unpack(layout: str, source: Source, offset: int) -> tuple[int, ...]:
    return struct.unpack(layout, source.read(offset, struct.calcsize(layout)))

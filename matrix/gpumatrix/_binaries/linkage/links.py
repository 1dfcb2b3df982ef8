"""What one binary asks of the dynamic loader.

pyelftools and pefile seek back and forth, and each step back in a wheel's member inflates it again.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from ..sections import (
    ELF_MAGIC,
    PE_MAGIC,
    NamedSection,
    all_elf_sections,
    all_pe_sections,
    elf_header,
    unpack,
)
from ..sources import Corrupt, Source, StreamSource

TORCH_LIBRARY = re.compile(r"(lib)?(c10|torch)(_cpu|_cuda\w*|_python)?\.(so|dll)")
#: A C++ name in one of torch's namespaces, as GCC and as MSVC spell it, or a name of its C interface.
_TORCH_SYMBOL = re.compile(
    rb"_Z(T[VIST]|GV)?NK?[RO]?(2at|3c10|4c10d|5torch|6caffe2|8pybind116detail11type_casterIN(2at|3c10))"
    rb"|(_Z\d+)?THP|aoti_torch_|torch_|\?.*@(at|c10|c10d|torch|caffe2)@@"
)
#: The catalogue knows torch for Windows by PyPI's builds, which have no CUDA.
_COMPARED_DLLS = ("c10.dll", "torch_cpu.dll", "torch_python.dll")
_TELLING_STRING = re.compile(
    rb"((?<=[\0/;])(libcu\w+\.so[\d.]*|cu\w+64_\w+\.dll)|"
    # Rust's strings follow each other without a gap, and only pybind11's `multiarray` tells anything.
    rb"numpy\._?core\.(_multiarray_umath|multiarray failed to import)|"
    rb"(?<![a-z])numpy\._?core\.multiarray)(?=[\0;])"
)
_LONGEST_STRING, _LONGEST_NAME, _STEP = 64, 4096, 2**22
_TABLE_LIMIT, _IMPORT_LIMIT = 2**28, 2**16
_NEEDED, _SONAME, _DYNAMIC_SEGMENT, _WEAK = 1, 14, 2, 2
_RUN_PATHS = (15, 29)  # DT_RPATH and DT_RUNPATH
_WHEEL_FOLDER = re.compile(rb"/nvidia/(\w+)/lib")
_STACK_SEGMENT, _EXECUTABLE = 0x6474E551, 1
_EXPORTS, _IMPORTS, _DELAYED_IMPORTS = 0, 1, 13


@dataclass(frozen=True)
class Links:
    needed: tuple[str, ...] = ()  # the libraries without which it does not load
    strings: frozenset[str] = frozenset()  # the libraries and modules that it names, to open them as it runs
    takes: frozenset[str] = frozenset()  # symbols of torch's
    exports: frozenset[str] = frozenset()  # symbols of that kind
    executable_stack: bool = False
    searched: frozenset[bytes] = frozenset()  # the folders of NVIDIA's wheels on its run path
    own_name: str = ""  # by which others link to it


class LinkReader:
    """Make it before anything else reads the stream, so that one pass serves both."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._strings: dict[int, str] = {}  # by offset
        self._searched, self._tail = 0, b""
        self._start = source.read(0, min(source.size, 64))
        self._is_elf = self._start.startswith(ELF_MAGIC + b"\2\1")  # CUDA is for 64 bits, little-endian
        self._executable_stack = False
        if self._is_elf and isinstance(source, StreamSource):
            source.watch(self._search)  # only the section table, at the end, tells where the strings were
        offset, count = unpack("<32xQ16xH", source, 0) if self._is_elf else (0, 0)
        for kind, flags, place, size in struct.iter_unpack("<IIQ16xQ16x", source.read(offset, 56 * count)):
            self._executable_stack |= kind == _STACK_SEGMENT and bool(flags & _EXECUTABLE)
            if kind == _DYNAMIC_SEGMENT and isinstance(source, StreamSource):
                source.reserve(place, size)

    def read(self) -> Links:
        if self._is_elf:
            return self._read_elf()
        return self._read_pe() if self._start.startswith(PE_MAGIC) else Links()

    def _read_elf(self) -> Links:
        sections = {each.name: each for each in all_elf_sections(self._source, elf_header(self._source))}
        strings = self._strings_in(sections.get(b".rodata"))
        if not sections.keys() >= {b".dynamic", b".dynstr"}:
            return Links(strings=strings)
        entries = list(struct.iter_unpack("<qQ", self._table(sections[b".dynamic"], 16)))
        names = self._table(sections[b".dynstr"], 1) + b"\0"
        needed = tuple(_name_at(names, place).decode("latin-1") for tag, place in entries if tag == _NEEDED)
        takes, exports = set(), set()
        if b".dynsym" in sections and (b"libc10" in names or b"libtorch" in names):
            for place, info, section in struct.iter_unpack("<IBxH16x", self._table(sections[b".dynsym"], 24)):
                if _TORCH_SYMBOL.match(names, place):
                    if section:
                        exports.add(_name_at(names, place).decode("latin-1"))
                    elif info >> 4 != _WEAK:
                        takes.add(_name_at(names, place).decode("latin-1"))
        paths = (_name_at(names, place) for tag, place in entries if tag in _RUN_PATHS)
        searched = frozenset(folder for path in paths for folder in _WHEEL_FOLDER.findall(path))
        own = "".join(_name_at(names, place).decode("latin-1") for tag, place in entries if tag == _SONAME)
        return Links(
            needed, strings, frozenset(takes), frozenset(exports), self._executable_stack, searched, own
        )

    def _read_pe(self) -> Links:
        image = _PeImage(self._source)
        strings = set(self._strings_in(next((s for s in image.sections if s.name == b".rdata"), None)))
        needed, takes = [], set[bytes]()
        for lookups, name in image.entries(image.directory(_IMPORTS), "<I8xI4x"):
            needed.append(image.name(name).decode("latin-1"))
            if needed[-1].lower() in _COMPARED_DLLS:
                takes |= {image.name(each + 2) for (each,) in image.entries(lookups, "<Q") if each < 2**32}
        for (name,) in image.entries(image.directory(_DELAYED_IMPORTS), "<4xI24x"):
            strings.add(image.name(name).decode("latin-1"))
        exports: list[bytes] = []
        if directory := image.directory(_EXPORTS):
            name, count, table = image.unpack("<12xI8xI4xI", directory)
            if count and TORCH_LIBRARY.fullmatch(image.name(name).decode("latin-1")):
                exports = list(map(image.name, image.unpack(f"<{min(count, _IMPORT_LIMIT)}I", table)))
        takes_of_torch, exported = (
            frozenset(name.decode("latin-1") for name in names if _TORCH_SYMBOL.match(name))
            for names in (takes, exports)
        )
        return Links(tuple(needed), frozenset(strings), takes_of_torch, exported)

    def _table(self, section: NamedSection, entry_size: int) -> bytes:
        if section.size > _TABLE_LIMIT:
            raise Corrupt(f"has a table past the limit of {_TABLE_LIMIT // 2**20} MiB")
        return self._source.read(section.offset, section.size - section.size % entry_size)

    def _strings_in(self, section: NamedSection | None) -> frozenset[str]:
        if section is None:
            return frozenset()
        stop = section.offset + section.size
        if self._searched < section.offset:
            self._searched, self._tail = section.offset, b"\0"
        while (start := self._searched) < stop:
            self._search(start, self._source.read(start, min(_STEP, stop - start)))
        return frozenset(text for place, text in self._strings.items() if section.offset <= place < stop)

    def _search(self, offset: int, chunk: bytes) -> None:
        if offset + len(chunk) <= self._searched:
            return
        data = self._tail + chunk[max(0, self._searched - offset) :]
        self._searched, self._tail = offset + len(chunk), data[-2 * _LONGEST_STRING :]
        # Looking for a part is many times faster than the pattern by itself.
        for part in (b"libcu" if self._is_elf else b".dll", b"core._multiarray_umath", b"core.multiarray"):
            place = -1
            while (place := data.find(part, place + 1)) >= 0:
                around = max(0, place - _LONGEST_STRING), place + _LONGEST_STRING
                for found in _TELLING_STRING.finditer(data, *around):
                    self._strings[self._searched - len(data) + found.start()] = found[0].decode()


class _PeImage:
    """Reads a PE file by the addresses that its tables use."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.sections = all_pe_sections(source)
        (start,) = unpack("<I", source, 0x3C)
        header = source.read(start + 24, unpack("<20xH", source, start)[0])
        self._directories = header[112:] if header.startswith(b"\x0b\x02") else b""  # 64 bits only

    def directory(self, number: int) -> int:
        return int.from_bytes(self._directories[8 * number : 8 * number + 4], "little")

    def unpack(self, layout: str, address: int) -> tuple[int, ...]:
        return unpack(layout, self._source, self._offset(address))

    def entries(self, address: int, layout: str) -> Iterator[tuple[int, ...]]:
        """Of a table that ends with zeros."""
        for number in range(_IMPORT_LIMIT if address else 0):
            entry = self.unpack(layout, address + number * struct.calcsize(layout))
            if not any(entry):
                return
            yield entry

    def name(self, address: int) -> bytes:
        offset = self._offset(address)
        return self._source.read(offset, min(_LONGEST_NAME, self._source.size - offset)).partition(b"\0")[0]

    def _offset(self, address: int) -> int:
        for section in self.sections:
            if 0 <= address - section.address < section.size:
                return section.offset + address - section.address
        raise Corrupt("is corrupt: its imports or exports lie in no section")


def _name_at(names: bytes, place: int) -> bytes:
    return names[place : names.find(b"\0", place)]

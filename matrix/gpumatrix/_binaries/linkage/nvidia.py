"""Tells NVIDIA's libraries by the names of their files and wheels. The data file describes each field."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

#: libcudnn.so.9, libcudnn-463fd6d5.so.8.9.7 as a repair tool renames it, cudart64_110.dll, nvinfer_10.dll
_FILE_NAMES = (
    re.compile(r"lib(?P<stem>\w+)(?P<hash>[-.][0-9a-f]{8})?\.so(\.(?P<major>\d+)[\d.]*)?"),
    re.compile(
        r"(?P<stem>[a-z_]+?)(64)?_(?P<major>\d\d?)\d?(_0)?(?P<hash>-[0-9a-f]{32})?\.dll", re.IGNORECASE
    ),
)


@dataclass(frozen=True, eq=False)
class NvidiaLibrary:
    name: str
    files: str
    wheel: str
    majors: Mapping[str, int] = field(default_factory=dict)
    whole: str = ""
    optional: bool = False
    not_with_torch: bool = False

    def requirement(self, major: int | None, cuda: str) -> str:
        """What brings it in that major, for this CUDA release if it can. Empty if no wheel does."""
        if major is None:
            return ""
        if not self.majors:
            return f"{self.wheel}-cu{cuda}=={major}.*"
        fitting = [each for each in (cuda, *self.majors) if each in self.majors]
        fitting = [each for each in fitting if major == self.majors[each]]
        return "" if not fitting else self.wheel if int(fitting[0]) >= 13 else f"{self.wheel}-cu{fitting[0]}"


class Soname(NamedTuple):
    """One of NVIDIA's libraries, in the major that a file's name gives. Spelt `cuBLAS 12`."""

    library: str
    major: int | None  # None for a name without a number, as only a CUDA toolkit has

    def __str__(self) -> str:
        return self.library if self.major is None else f"{self.library} {self.major}"

    @classmethod
    def parse(cls, text: str) -> Soname:
        library, _, major = text.rpartition(" ")
        return cls(library, int(major)) if major.isdecimal() else cls(text, None)


@cache
def nvidia_libraries() -> dict[str, NvidiaLibrary]:
    entries = json.loads(Path(__file__).with_name("nvidia_libraries.json").read_bytes())["libraries"]
    return {entry["name"]: NvidiaLibrary(**entry) for entry in entries}


def soname_of(file: str) -> Soname | None:
    """None for a file that is none of NVIDIA's libraries."""
    found = _parsed(file)
    for library in nvidia_libraries().values() if found else ():
        if found and re.fullmatch(library.files, found["stem"], re.IGNORECASE):
            return Soname(library.name, int(found["major"]) if found["major"] else None)
    return None


def supplied_by(file: str) -> Soname | None:
    """What other binaries find in this file. A renamed copy serves its own wheel alone."""
    soname, found = soname_of(file), _parsed(file)
    if not (soname and found) or found["hash"]:
        return None
    return soname if found["stem"].startswith(nvidia_libraries()[soname.library].whole) else None


@cache
def library_in_wheel(distribution: str) -> NvidiaLibrary | None:
    stem = re.sub(r"-cu\d\d$", "", distribution)
    return next((library for library in nvidia_libraries().values() if library.wheel == stem), None)


def _parsed(file: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(file) for pattern in _FILE_NAMES)), None)

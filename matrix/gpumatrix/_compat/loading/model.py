"""The packages of an install, and what keeps one of them from loading."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..._binaries import Absent, BinaryNeeds, Linkage, PackageCode

#: Builds of one binary, by path. It is enough that one of them loads.
Variants = Mapping[str, BinaryNeeds]


class Member(NamedTuple):
    version: str
    linkage: Linkage
    code: PackageCode | None = None
    torch_pin: str = ""  # of a package with GPU code: the very torch that its metadata asks for
    lacks: frozenset[str] = frozenset()  # what the others take from it, and its files were seen to lack
    absent: Absent | None = None
    is_named: bool = False  # by the user's own requirements


class LoadProblem(NamedTuple):
    package: str
    #: `fails`: it cannot be imported, or refuses the GPU. `system`: it works only if the system has what the
    #: install lacks. `feature`: one of its parts does not load. `doubt`: it cannot be told.
    #: `note`: it fails on some systems only, and the system is not known.
    outcome: Literal["fails", "system", "feature", "doubt", "note"]
    why: str  # a clause about the package
    evidence: str
    other: str = ""  # the distribution that is at odds with it; empty where no other release would help
    requirements: tuple[str, ...] = ()  # what would bring the missing libraries, or the right version
    lost: str = ""
    use: str = ""  # what it takes in vain from the other

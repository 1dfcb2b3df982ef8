"""What is known of one package of an install."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...._base.resolving import Pin
from ...._binaries import (
    ANY_MODULE,
    Absent,
    Answers,
    Inventory,
    Linkage,
    LooseKernels,
    PackageCode,
    Questions,
    absent_imports,
    has_gpu_job,
    with_reached,
)
from ...._compat import Member
from ...._compat.catalogue import Build, linkage_of
from .model import Proof

_NEEDS_NOTHING = Linkage()


@dataclass(frozen=True)
class Content:
    pin: Pin
    code: Build | PackageCode | None = None
    doubt: str = ""  # why its files do not tell whether it serves a card
    cuda: str | None = None  # for torch: its CUDA release, or "cpu"
    proof: Proof | None = None
    linkage: Linkage = _NEEDS_NOTHING
    torch_pin: str = ""  # for a package with GPU code: the torch that its metadata pins
    loose: LooseKernels | None = None
    lacks: frozenset[str] = frozenset()  # what others import from it in vain
    absent: Absent | None = None
    is_named: bool = False  # by the user's own requirements

    @classmethod
    def of_build(cls, build: Build, pin: Pin | None = None) -> Content:
        pin = pin or Pin(build.package, build.version, "wheel")
        proof: Proof = "hash" if build.scanned else "build settings"
        return cls(pin, build, "", build.cuda, proof, linkage_of(build), build.pins.get("torch", ""))

    @classmethod
    def of_inventory(cls, pin: Pin, found: Inventory, os: str) -> Content:
        content = cls(pin, cuda=found.cuda, proof="read", linkage=found.linkage)
        if found.libraries or has_gpu_job(pin.name):
            return replace(content, code=PackageCode(pin.name, pin.version, found.libraries))
        if found.has_code_for_another_os:
            return replace(content, doubt=f"its GPU code is only in binaries that do not load on {os}")
        if found.loose:
            doubt = f"it holds kernels that it picks or compiles as it runs, such as {found.loose.example}"
            return replace(content, doubt=doubt, loose=found.loose)
        return content

    @cached_property
    def member(self) -> Member:
        code = self.code.code if isinstance(self.code, Build) else self.code
        return Member(
            self.pin.version, self.linkage, code, self.torch_pin, self.lacks, self.absent, self.is_named
        )


def required_by(name: str, contents: Mapping[str, Content]) -> list[Content]:
    return [each for each in contents.values() if name in each.linkage.requires]


def is_asked_for(name: str, contents: Mapping[str, Content]) -> bool:
    return contents[name].is_named or not required_by(name, contents)


def with_names(contents: Mapping[str, Content], is_named: Callable[[str], bool]) -> dict[str, Content]:
    """Notes which of them the user's own requirements name."""
    return {
        name: each if is_named(name) == each.is_named else replace(each, is_named=not each.is_named)
        for name, each in contents.items()
    }


def with_reached_imports(
    contents: Mapping[str, Content], ask: Callable[[Questions], Answers]
) -> dict[str, Content]:
    versions = {name: each.pin.version for name, each in contents.items()}
    linkages = with_reached({name: each.linkage for name, each in contents.items()}, versions, ask)
    return {name: replace(each, linkage=linkages[name]) for name, each in contents.items()}


def with_absent_imports(
    contents: Mapping[str, Content],
    python: str,
    os: str,
    beside: Collection[str] = (),
    *,
    may_keep_setuptools: bool = False,
) -> dict[str, Content]:
    """For a whole install. A package that hides its needs may bring any module."""
    linkages = {name: each.linkage for name, each in contents.items()}
    beside = [*beside, *(ANY_MODULE for each in contents.values() if each.pin.hides_needs)]
    found = dict(absent_imports(linkages, python, os, beside, may_keep_setuptools=may_keep_setuptools))
    return {
        name: replace(each, absent=found[name]) if name in found else each for name, each in contents.items()
    }


def without_unused_kernels(
    contents: Mapping[str, Content], uses: Callable[[Content, Sequence[str]], bool]
) -> dict[str, Content]:
    """Loose kernels raise no doubt in a subpackage that none of the package's users names, as numba.cuda."""
    settled = dict(contents)
    for name, content in contents.items():
        if content.loose and (modules := content.loose.only_through):
            users = required_by(name, contents)
            # Sources serve whichever card they are compiled for, should the user's own code reach them.
            if (users or content.loose.example.endswith(".cu")) and not any(
                uses(user, modules) for user in users
            ):
                settled[name] = replace(content, doubt="")
    return settled

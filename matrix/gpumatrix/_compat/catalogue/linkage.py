"""What a catalogued build needs in order to load, and which files are that build."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import Version

from ..._binaries import Linkage, Soname, library_in_wheel, nvidia_libraries
from .build import Build
from .linkage_store import LinkageFile
from .lookup import find_build
from .store import DATA, family

#: PyTorch took up the new C++ ABI, and so other symbols, together with this glibc.
_NEW_ABI = Version("2.28")


def is_published_as(build: Build, sha256: str) -> bool:
    """Somebody's own build may bear a release's name, and hold other code."""
    return _file(family(build.package)).has_hash(build, sha256)


@cache
def linkage_of(build: Build) -> Linkage:
    if build.wheel is None:
        return _by_settings(build)
    scanned = build if build.scanned else replace(build, os="linux")  # NVIDIA's, inside torch for Windows
    return _file(family(build.package)).linkage(scanned)


@cache
def _file(name: str) -> LinkageFile:
    return LinkageFile(DATA, name)


def _by_settings(torch: Build) -> Linkage:
    """A build on PyTorch's index has the symbols of PyPI's, and bundles or pins a whole CUDA toolkit."""
    twin = find_build("torch", torch.version, torch.os, processor=torch.processor)
    has_same_abi = twin and len({Version(each.glibc or "0") >= _NEW_ABI for each in (torch, twin)}) == 1
    offers = linkage_of(twin).offers if twin else ()
    offers = offers if has_same_abi else _ModulesAlone(offers)
    tops = linkage_of(twin).tops if twin else ()
    usual = find_build("torch", torch.version, "linux")
    if torch.cuda in (None, "cpu") or usual is None:
        return Linkage(tops=tops, offers=offers)
    cuda = str(torch.cuda).partition(".")[0]
    supplies = [
        Soname(library.name, library.majors[cuda])
        for library in nvidia_libraries().values()
        if cuda in library.majors and not library.not_with_torch
    ]
    versions = {library_in_wheel(name): version for name, version in {**usual.pins, **torch.pins}.items()}
    supplies += [
        Soname(each.name, Version(v).major) for each, v in versions.items() if each and not each.majors
    ]
    return Linkage(tops=tops, supplies=tuple(supplies), offers=offers)


@dataclass(frozen=True)
class _ModulesAlone:
    offers: Container[str]

    def __contains__(self, name: object) -> bool:
        return str(name).startswith(("torch.", "torch:")) and name in self.offers

"""A package's verdict on a card and OS, and the one rule that makes it `clear`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from pytest_gpumatrix._core.facts import GpuModel

Obstacle = Literal["blocked", "unknown", "limited"]
Verdict = Literal["blocked", "unknown", "limited", "clear"]
WORST_FIRST: tuple[Verdict, ...] = ("blocked", "unknown", "limited", "clear")
#: How a package's files are accounted for.
Proof = Literal["read", "hash", "build settings", "library entry", "ignored"]
#: What could remove an obstacle: another release of the package, a change of what is installed beside it,
#: either of these, or a marker.
Remedy = Literal["release", "neighbours", "either", "marker", "none"]


@dataclass(frozen=True)
class Target:
    card: GpuModel
    os: str  # linux, windows or wsl
    processor: str = "x86_64"
    driver: Version | None = None


@dataclass(frozen=True)
class PackageVerdict:
    name: str
    version: str
    obstacle: Obstacle | None
    why: str
    evidence: str = ""
    lost: tuple[str, ...] = ()
    remedy: Remedy = "none"
    instead: str = ""  # what to use where no pin helps
    proof: Proof | None = None
    requirements: tuple[str, ...] = ()  # of other packages, which would let it load
    misses: tuple[str, str] | None = None  # another package, and what this one takes from it in vain
    cannot_load: bool = False
    follows_torch: bool = False  # torch is blocked too, and another build of torch brings another of this
    is_reported: bool = False  # it has a known fault, or lacks what another package needs of it
    note: str = ""  # worth saying, though it is no obstacle
    fix: str = ""
    pins: Mapping[str, str] = field(default_factory=dict, compare=False)  # those that the fix sets

    @property
    def verdict(self) -> Verdict:
        return verdict_of((self,))


def verdict_of(packages: Collection[PackageVerdict]) -> Verdict:
    """Nothing else grants `clear`: each package must be accounted for, and none may have an obstacle."""
    found = {each.obstacle for each in packages if each.obstacle} | {
        "unknown" for each in packages if not each.proof
    }
    return next((verdict for verdict in WORST_FIRST if verdict in found), "clear")

"""Statuses, kinds of evidence and targets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from packaging.version import Version

from pytest_gpumatrix._core import Capability

#: Worst first.
Status = Literal[
    "crashes", "hangs", "fails", "flaky", "uninstallable", "unsupported", "untested", "clear", "works"
]
#: Strongest first.
Evidence = Literal["measured", "inspected", "emulated", "simulated", "reported"]

STATUSES: tuple[Status, ...] = get_args(Status)
EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)
#: The statuses of a check that ran and went wrong.
FAULTS: frozenset[Status] = frozenset({"crashes", "hangs", "fails", "flaky"})
#: The statuses of a check that ran and passed: `clear` on a simulated card.
PASSES: frozenset[Status] = frozenset({"works", "clear"})
OS_NAMES = {"linux": "Linux", "windows": "Windows", "wsl": "WSL", "macos": "macOS"}


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=STATUSES.index)


def weakest(kinds: Iterable[Evidence]) -> Evidence:
    return max(kinds, key=EVIDENCE.index)


def version_order(version: str) -> tuple[Version, str]:
    """A sort key that also takes what is no version, and puts it first."""
    try:
        return Version(version), version
    except ValueError:
        return Version("0"), version


class Target(NamedTuple):
    cc: Capability | None  # None for the CPU
    os: str
    variant: str = ""

    @property
    def arch(self) -> str:
        return self.cc.arch if self.cc else "cpu"

    @property
    def wheel_os(self) -> str:
        return "linux" if self.os == "wsl" else self.os

    @property
    def order(self) -> tuple[str, tuple[int, int], str]:
        """A sort key: by OS, then the CPU and the oldest capability first."""
        return self.os, self.cc or (0, 0), self.variant

    def __str__(self) -> str:
        return " ".join(filter(None, [self.arch, self.cc and str(self.cc), self.os, self.variant]))


def function_of(check: str) -> str:
    """A check's id without its parameters."""
    file, _, name = check.partition("::")
    return f"{file}::{name.partition('[')[0]}"

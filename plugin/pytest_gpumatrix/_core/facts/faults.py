"""Known faults: where each holds, how it shows, who reported it and what fixes it.

An issue's `packages` may name a program, such as `nvcc`. No stack lists a program among its packages, so such
a condition holds for none, and marks no cell, unless the caller has looked the program up.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from ..data_files import load_data
from .condition import Condition
from .versions import in_range

_TOOLKIT = "nvcc"


@dataclass(frozen=True)
class Report:
    """A cited public report. With `fault` false it speaks against the issue, and proves nothing."""

    card: str
    fault: bool
    cc: str | None = None
    os: str | None = None
    note: str = ""
    link: str = ""  # the issue's own link when empty


@dataclass(frozen=True)
class KnownIssue:
    id: str
    title: str
    link: str
    when: Mapping[str, Any]  # the keyword arguments of a `known_issue` marker's condition
    outcome: str  # fails, crashes or hangs
    match: str
    fixed_in: str  # empty where no release fixes it
    features: tuple[str, ...]
    checks: tuple[str, ...]  # names of the suite's test functions that hold the trigger
    reports: tuple[Report, ...]

    @cached_property
    def condition(self) -> Condition:
        return Condition.parse(self.when)

    @property
    def is_about_the_toolkit(self) -> bool:
        return any(package.name == _TOOLKIT for package in self.condition.packages)

    def when_built_with(self, toolkit: str | None) -> Mapping[str, Any] | None:
        """What is left of the condition once nvcc's version is known. None where that rules the issue out."""
        packages = self.condition.packages
        if toolkit is None or any(
            p.name == _TOOLKIT and not in_range(toolkit, str(p.specifier)) for p in packages
        ):
            return None
        return {**self.when, "packages": [str(p) for p in packages if p.name != _TOOLKIT]}


@cache
def known_issues() -> dict[str, KnownIssue]:
    issues = {}
    for entry in load_data("known_issues")["issues"]:
        lists = {
            "features": tuple(entry["features"]),
            "checks": tuple(entry["checks"]),
            "reports": tuple(Report(**report) for report in entry["reports"]),
        }
        issues[entry["id"]] = KnownIssue(**{**entry, **lists})
    return issues

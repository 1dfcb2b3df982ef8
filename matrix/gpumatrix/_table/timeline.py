"""For each library and OS, what is known about each release on each capability."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import KnownIssue, known_issues

from .build import Table
from .cell import Cell
from .columns import Column
from .facts import reports_for
from .kernels import kernel_verdict
from .releases import KernelRow
from .rollup import roll_up
from .vocabulary import EVIDENCE, FAULTS, STATUSES, Evidence, Status, Target, version_order, weakest


@dataclass(frozen=True)
class ReleaseResult:
    """How the checks of one library fared in one column."""

    column: Column
    evidence: Evidence
    counts: dict[Status, int]
    #: A hardware floor is no fault of a release, so `unsupported` counts only where nothing works.
    status: Status


@dataclass
class ReleasePoint:
    """One release on one capability. Kernels in a wheel never show that it works."""

    trials: list[ReleaseResult] = field(
        default_factory=list
    )  # strongest evidence first, then the best outcome
    issues: list[KnownIssue] = field(default_factory=list)
    builds: dict[str, bool] = field(default_factory=dict)  # by index: whether its build holds kernels


@dataclass
class Timeline:
    package: str
    os: str
    releases: dict[str, str | None]  # oldest first, each with its date if known
    points: dict[Capability, dict[str, ReleasePoint]]


def timelines(table: Table, kernels: Sequence[KernelRow]) -> Iterator[Timeline]:
    targets = [target for target in table.targets if target.cc and not target.variant]
    found: dict[tuple[str, str], Timeline] = {}

    def point(package: str, version: str, target: Target, date: str | None = None) -> ReleasePoint:
        assert target.cc
        line = found.setdefault((package, target.os), Timeline(package, target.os, {}, {}))
        line.releases[version] = line.releases.get(version) or date
        return line.points.setdefault(target.cc, {}).setdefault(version, ReleasePoint())

    for row in kernels:
        build = row.build
        for target in targets:
            if target.wheel_os == build.os and target.cc in row.runs:
                known = point(build.package, build.version, target, build.released)
                known.builds[build.index] = row.runs[target.cc] != "no"
    for package, version, trial in _trials(table):
        point(package, version, trial.column.target).trials.append(trial)

    for key in sorted(found):
        line = found[key]
        line.releases = {v: line.releases[v] for v in sorted(line.releases, key=version_order)}
        line.points = dict(sorted(line.points.items()))
        for cc, points in line.points.items():
            for version, known in points.items():
                known.trials.sort(key=lambda t: (EVIDENCE.index(t.evidence), -STATUSES.index(t.status)))
                known.issues = _issues(line.package, version, Target(cc, line.os))
        yield line


def _issues(package: str, version: str, target: Target) -> list[KnownIssue]:
    about_it = (issue for issue in known_issues().values() if "packages" in issue.when)
    return [issue for issue in about_it if reports_for(issue, target, {package: version})]


def _trials(table: Table) -> Iterator[tuple[str, str, ReleaseResult]]:
    """A library with kernels answers for the checks that need them; torch, for those that need no other's."""
    own: dict[str, set[str]] = {}
    for check in table.checks.values():
        for name in set(check.kernels) - {"torch"} or check.kernels:
            own.setdefault(name, set()).add(check.id)
    for column in (*table.replaced, *table.columns.values()):
        if not column.runs or not column.target.cc or column.target.variant:
            continue
        whole = _trial(column, None)
        for name, package in column.stack.packages.items():
            # A checkout is no release, and a profile proves nothing for a build that lacks the card.
            if package.source or _only_seemed_to_run(name, column):
                continue
            if trial := _trial(column, own[name]) if name in own else whole:
                yield name, package.version.partition("+")[0], trial


def _only_seemed_to_run(package: str, column: Column) -> bool:
    emulated = all(run.profile for run in column.runs)
    return emulated and kernel_verdict(package, column.stack, column.target, column.runs)[0] == "no"


def _trial(column: Column, checks: set[str] | None) -> ReleaseResult | None:
    """Only what was run counts: another package's missing kernels say nothing about this release."""
    cells = [cell for check, cell in column.cells.items() if checks is None or check in checks]
    as_run = {cell: _as_run(cell, column) for cell in set(cells)}
    ran = {cell.evidence for cell in as_run.values() if cell.status in (*FAULTS, "works") and cell.evidence}
    own = list(map(as_run.__getitem__, cells))
    whole = roll_up(own) if ran else None
    if whole is None:
        return None
    above_floors = whole
    if {"works", "unsupported"} <= whole.counts.keys():
        above_floors = roll_up(cell for cell in own if cell.status != "unsupported") or whole
    return ReleaseResult(column, weakest(ran), whole.counts, above_floors.status)


def _as_run(cell: Cell, column: Column) -> Cell:
    run = cell.only("measured" if "measured" in cell.findings else "emulated")
    lacked_kernels = (run.status, run.evidence) == (
        "unsupported",
        "measured",
    ) and "inspected" in cell.findings
    example = run.headline.example if run.headline else None
    # A card that last ran other versions tells nothing about these.
    if lacked_kernels or (example and example.run.stack != column.stack):
        return Cell("untested", None, cell.reason, cell.applies)
    return run

"""For each library and OS, what is known about each release on each capability."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import KnownIssue, known_issues

from .._compat import packages_for
from .build import Table
from .cell import Cell
from .columns import Column
from .facts import reports_for
from .kernels import kernel_verdict
from .releases import KernelRow
from .rollup import roll_up
from .vocabulary import EVIDENCE, FAULTS, PASSES, STATUSES, Evidence, Status, Target, version_order, weakest

_NO_VERSION = "no version"


@dataclass(frozen=True)
class ReleaseResult:
    """How the checks of one library fared in one column."""

    column: Column
    evidence: Evidence
    counts: dict[Status, int]
    #: A hardware floor is no fault of a release, so `unsupported` counts only where nothing works.
    status: Status
    #: Under a profile, a build runs on although it lacks the card. That shows the release's code path.
    lacked_kernels: bool = False


@dataclass
class ReleasePoint:
    """One release on one capability. Kernels in a wheel never show that it works."""

    #: The strongest evidence first, then the best outcome.
    trials: list[ReleaseResult] = field(default_factory=list)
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
                known.builds[build.index] = target.cc in row.served
    for package, version, trial in _trials(table):
        target = trial.column.target
        line = found.get((package, target.os))
        release = line and target.cc and line.points.get(target.cc, {}).get(version)
        # The code path is of use only where another build of the release has the kernels.
        if not trial.lacked_kernels or (release and any(release.builds.values())):
            point(package, version, target).trials.append(trial)

    for key in sorted(found):
        line = found[key]
        line.releases = {v: line.releases[v] for v in sorted(line.releases, key=version_order)}
        line.points = dict(sorted(line.points.items()))
        for cc, points in line.points.items():
            for version, known in points.items():
                known.trials.sort(key=_rank)
                known.issues = _issues(line.package, version, Target(cc, line.os))
        yield line


def project_timelines(table: Table) -> Iterator[Timeline]:
    """The project's own releases, each with the whole of its tests."""
    tables = [*reversed(table.earlier), table]
    found: dict[str, Timeline] = {}
    for each in tables:
        for key, column in each.columns.items():
            target, whole = column.target, roll_up(column.cells.values()) if column.runs else None
            kinds = {cell.evidence for cell in column.cells.values() if cell.evidence} if whole else ()
            if key in table.columns and target.cc and not target.variant and whole and kinds:
                releases = dict.fromkeys(own.release or _NO_VERSION for own in tables)
                line = found.setdefault(target.os, Timeline(table.project, target.os, releases, {}))
                points = line.points.setdefault(target.cc, {})
                above_floors = [cell for cell in column.cells.values() if cell.status != "unsupported"]
                judged = roll_up(above_floors) if whole.counts.keys() & {*PASSES, *FAULTS} else None
                evidence = (judged or whole).evidence or weakest(kinds)
                trials = points.setdefault(each.release or _NO_VERSION, ReleasePoint()).trials
                trials.append(ReleaseResult(column, evidence, whole.counts, (judged or whole).status))
                trials.sort(
                    key=lambda trial: (trial.status in ("unsupported", "uninstallable"), _rank(trial))
                )
    for os in sorted(found):
        yield replace(found[os], points=dict(sorted(found[os].points.items())))


def _rank(trial: ReleaseResult) -> tuple[int, int, bool]:
    return EVIDENCE.index(trial.evidence), -STATUSES.index(trial.status), trial.lacked_kernels


@cache
def _issues(package: str, version: str, target: Target) -> list[KnownIssue]:
    about_it = (issue for issue in known_issues().values() if package in _blamed_by(issue.id))
    return [issue for issue in about_it if reports_for(issue, target, {package: version})]


def _trials(table: Table) -> Iterator[tuple[str, str, ReleaseResult]]:
    """A library answers for the checks that need its kernels; torch, for those that need no other's.

    A library without kernels answers for the features that use it.
    """
    own: dict[str, set[str]] = {}
    used: dict[str, set[str]] = {}
    for check in table.checks.values():
        for name in set(check.kernels) - {"torch"} or check.kernels:
            own.setdefault(name, set()).add(check.id)
        for name in packages_for([check.feature or ""]):
            used.setdefault(name, set()).add(check.id)
    for column in (*table.replaced, *table.columns.values()):
        if not column.runs or not column.target.cc or column.target.variant:
            continue
        for name, package in column.stack.packages.items():
            checks = own.get(name) or used.get(name)
            # A checkout is no release.
            if checks and not package.source and (trial := _trial(column, checks, name)):
                version = package.version.partition("+")[0]
                yield name, version, replace(trial, lacked_kernels=_only_seemed_to_run(name, column))


def _only_seemed_to_run(package: str, column: Column) -> bool:
    emulated = all(run.profile for run in column.runs)
    return emulated and kernel_verdict(package, column.stack, column.target, column.runs)[0] == "no"


def _trial(column: Column, checks: set[str], package: str) -> ReleaseResult | None:
    """Only what was run counts: another package's missing kernels say nothing about this release."""
    cells = [cell for check, cell in column.cells.items() if check in checks]
    as_run = {cell: _as_run(cell, column, package) for cell in set(cells)}
    ran = {cell.evidence for cell in as_run.values() if cell.status in (*FAULTS, "works") and cell.evidence}
    own = list(map(as_run.__getitem__, cells))
    whole = roll_up(own) if ran else None
    if whole is None:
        return None
    above_floors = whole
    if {"works", "unsupported"} <= whole.counts.keys():
        above_floors = roll_up(cell for cell in own if cell.status != "unsupported") or whole
    return ReleaseResult(column, weakest(ran), whole.counts, above_floors.status)


def _as_run(cell: Cell, column: Column, package: str | None) -> Cell:
    # Missing kernels fill a cell even where its check was not for that machine, such as one for two cards.
    if cell.observations and not any(seen.applies for seen in cell.observations):
        return Cell("untested", None, cell.reason, applies=False)
    run = cell.only("measured" if "measured" in cell.findings else "emulated")
    was_refused = (run.status, run.evidence) == ("unsupported", "measured")
    example = run.headline.example if run.headline else None
    # A card that last ran other versions tells nothing about these.
    is_stale = example is not None and example.run.stack != column.stack
    is_anothers = (
        example is not None and run.status in FAULTS and _blames_another(example.known_issue, package)
    )
    if (was_refused and "inspected" in cell.findings) or is_stale or is_anothers:
        return Cell("untested", None, cell.reason, cell.applies)
    return run


def _blames_another(known_issue: str | None, package: str | None) -> bool:
    blamed = _blamed_by(known_issue or "")
    return bool(package and blamed) and package not in blamed


@cache
def _blamed_by(known_issue: str) -> set[str]:
    issue = known_issues().get(known_issue)
    return {requirement.name for requirement in issue.condition.packages} if issue else set()

"""Chooses the runs that make up each column, and sorts their observations into cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core.records import BUILT_IN_SUITE, Run, run_order

from .observation import Observation, Source
from .observe import ObservedRun
from .vocabulary import Target, version_order

#: pandas takes as long to load as this many results take to merge without it.
_WORTH_PANDAS = 200_000


def suite_age(run: Run) -> tuple[Version, tuple[bool, str, str]]:
    """A sort key. A suite's version is a hash, so its release, or else its run's date, tells its age."""
    release, _ = version_order(run.tool if run.suite.name == BUILT_IN_SUITE else "0")
    return release, run_order(run)


class ColumnRuns(NamedTuple):
    """The runs of one label and identity on one target, oldest first."""

    label: str
    target: Target
    runs: list[ObservedRun]
    shown: bool  # false for an identity that a newer one has replaced under this label
    #: Runs with other versions, each with the cards that have not run since. Their faults still stand.
    left_behind: dict[ObservedRun, set[Source]]
    #: Runs in which these versions did not import. A later one got past that, and earlier passes stay void.
    overcome: list[ObservedRun]


def select_runs(runs: Sequence[ObservedRun]) -> Iterator[ColumnRuns]:
    """`runs` come oldest first."""
    by_column: dict[tuple[str, Target], list[ObservedRun]] = {}
    for run in runs:
        for target in sorted(run.sources, key=lambda target: target.order):
            by_column.setdefault((run.run.stack.name, target), []).append(run)
    for (label, target), candidates in by_column.items():
        # A run that the machine stopped, or that was cut off before its checks, hides no older results.
        started = [run for run in candidates if (run.setback.blame == "stack" if run.setback else run.checks)]
        # A simulation installs the card's builds, which must not take the place of those that ran on the CPU.
        newest = ([run for run in started if target.cc or not run.run.is_simulated] or started or candidates)[
            -1
        ]
        by_identity: dict[str, list[ObservedRun]] = {}
        for run in candidates:
            if not run.setback:
                by_identity.setdefault(run.identity, []).append(run)
            elif run in (newest, candidates[-1]):  # a later run has got past any other setback
                by_identity.setdefault(newest.identity, []).append(run)
        for identity, own in by_identity.items():
            shown = identity == newest.identity
            behind = _left_behind(target, started, own) if shown else {}
            failed = (run for run in started if run.setback and run.identity == identity)
            overcome = [run for run in failed if run not in own and run not in behind]
            yield ColumnRuns(label, target, own, shown, behind, overcome)


def _left_behind(
    target: Target, started: Sequence[ObservedRun], shown: Sequence[ObservedRun]
) -> dict[ObservedRun, set[Source]]:
    last_runs: dict[Source, ObservedRun] = {}
    for run in started:
        for source in run.sources[target]:
            last_runs.pop(source.without_box, None)
            last_runs[source] = run
    behind: dict[ObservedRun, set[Source]] = {}
    for source, last in last_runs.items():
        if last not in shown:
            alike = (run for run in started if run.identity == last.identity and not run.setback)
            for run in [last] if last.setback else alike:
                behind.setdefault(run, set()).add(source)
    return behind


def group_by_cell(
    columns: Sequence[Mapping[Observation, Sequence[str]]],
) -> Iterator[dict[str, tuple[Observation, ...]]]:
    """For each column, the observations of each check. Each column's come oldest first, and stay so."""
    results = sum(len(checks) for column in columns for checks in column.values())
    if results < _WORTH_PANDAS or len({seen.run.id for column in columns for seen in column}) < 2:
        return map(_by_check, columns)
    from .many_runs import group_many_runs

    return group_many_runs(columns)


def _by_check(column: Mapping[Observation, Sequence[str]]) -> dict[str, tuple[Observation, ...]]:
    cells: defaultdict[str, list[Observation]] = defaultdict(list)
    for seen, checks in column.items():
        for check in checks:
            cells[check].append(seen)
    return {check: tuple(own) for check, own in cells.items()}

"""Chooses the observations that make up each cell: one identity a label and target, one suite version."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core.records import Run

from .observe import Observation, ObservedRun
from .vocabulary import Target, version_order

BUILT_IN_SUITE = "gpumatrix"


def suite_age(run: Run) -> tuple[Version, str, str]:
    """A sort key. A suite's version is a hash, so its release, or else its run's date, tells its age."""
    release, _ = version_order(run.tool if run.suite.name == BUILT_IN_SUITE else "0")
    return release, run.started, run.id


class Selection(NamedTuple):
    """The runs of one label and identity on one target, oldest first."""

    label: str
    target: Target
    runs: list[ObservedRun]
    shown: bool  # false for an identity that a newer one has replaced under this label


def select_runs(runs: Sequence[ObservedRun]) -> Iterator[Selection]:
    """`runs` come oldest first."""
    by_column: dict[tuple[str, Target], list[ObservedRun]] = {}
    for run in runs:
        for target in sorted(run.targets, key=lambda target: target.order):
            by_column.setdefault((run.run.stack.name, target), []).append(run)
    identity = {run: run.run.stack.identity for run in runs}
    for (label, target), candidates in by_column.items():
        # A run that the machine stopped, or that was cut off before its checks, hides no older results.
        started = [run for run in candidates if (run.setback.blame == "stack" if run.setback else run.checks)]
        newest = (started or candidates)[-1]
        by_identity: dict[str, list[ObservedRun]] = {}
        for run in candidates:
            if not run.setback:
                by_identity.setdefault(identity[run], []).append(run)
            elif run in (newest, candidates[-1]):  # a later run has got past any other setback
                by_identity.setdefault(identity[newest], []).append(run)
        for key, own in by_identity.items():
            yield Selection(label, target, own, shown=key == identity[newest])


def group_by_cell(
    columns: Sequence[Mapping[Observation, Sequence[str]]],
) -> Iterator[dict[str, tuple[Observation, ...]]]:
    """For each column, the observations of each check. Each column's come oldest first, and stay so."""
    runs = {seen.run.id: seen.run for column in columns for seen in column}
    if len(runs) < 2:
        return map(_by_check, columns)
    from .many_runs import group_many_runs  # pandas is slow to load, and one run has nothing to merge

    return group_many_runs(columns, sorted(runs.values(), key=suite_age))


def _by_check(column: Mapping[Observation, Sequence[str]]) -> dict[str, tuple[Observation, ...]]:
    cells: dict[str, tuple[Observation, ...]] = {}
    for seen, checks in column.items():
        for check in checks:
            cells[check] = (*cells.get(check, ()), seen)
    return cells

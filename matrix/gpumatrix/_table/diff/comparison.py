"""Compares pairs of stacks on every target that either side ran, and gives each target its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..cell import Cell
from ..checks import INSTALL
from ..vocabulary import FAULTS, Evidence, Target
from .changes import Change, compare_cells
from .circumstances import notes_on, share_all_runs
from .sides import Cells, Pair
from .slowdowns import TimeChange, compare_times

#: The first of these kinds that a target has gives its verdict.
_VERDICTS = {
    "regression": "regressed",
    "lost coverage": "lost coverage",
    "new failure": "new failures",
    "slowdown": "slower",
    "fix": "improved",
    "other change": "changed",
}
_FAILING = ("regression", "lost coverage")


class ChangedChecks(NamedTuple):
    """The checks that changed alike."""

    pair: Pair
    target: Target
    change: Change
    checks: list[str]


class Slowdown(NamedTuple):
    pair: Pair
    target: Target
    check: str
    time: TimeChange


@dataclass
class TargetSummary:
    """One target, over all stacks. A check counts once for each card model and kind of evidence."""

    kinds: Counter[str] = field(default_factory=Counter)
    compared: Counter[Evidence] = field(default_factory=Counter)
    still_failing: int = 0
    unjudged: int = 0  # faults of checks that the old side could not get to, and so perhaps regressions
    timings: int = 0  # that were compared
    ran_again: bool = False  # or else the two sides are the same records
    lacks_code: bool = False  # inspection rules out some checks on the new side

    @property
    def verdict(self) -> str:
        if not self.compared and not self.fails:
            return "not compared"
        return next((verdict for kind, verdict in _VERDICTS.items() if self.kinds[kind]), "unchanged")

    @property
    def fails(self) -> bool:
        return any(self.kinds[kind] for kind in _FAILING)


@dataclass
class Comparison:
    notes: dict[Pair, list[str]] = field(default_factory=dict)
    entries: list[ChangedChecks] = field(default_factory=list)
    slowdowns: list[Slowdown] = field(default_factory=list)
    tallies: dict[Target, TargetSummary] = field(default_factory=dict)
    boxes: dict[str, str] = field(default_factory=dict)  # those that are silent or have lost a GPU, and how

    @property
    def compared_anything(self) -> bool:
        return any(tally.compared for tally in self.tallies.values())

    @property
    def passes(self) -> bool:
        return self.compared_anything and not any(t.fails or t.unjudged for t in self.tallies.values())


def compare(pairs: Sequence[Pair], *, in_sequence: bool = False) -> Comparison:
    comparison = Comparison({pair: list(notes_on(pair)) for pair in pairs})
    were_run = {pair: pair.old.targets_run | pair.new.targets_run for pair in pairs}
    for target in sorted(set().union(*were_run.values()), key=lambda target: target.order):
        comparison.tallies[target] = TargetSummary()
        for pair in pairs:
            if target in were_run[pair]:
                _compare_on(target, pair, comparison, in_sequence)
    # Every run has a CPU, also one that holds only GPU checks.
    tallies = {target: tally for target, tally in comparison.tallies.items() if target.cc or tally.kinds}
    comparison.tallies = tallies or comparison.tallies
    return comparison


def _compare_on(target: Target, pair: Pair, comparison: Comparison, in_sequence: bool) -> None:
    tally = comparison.tallies[target]
    tally.ran_again |= not share_all_runs(pair.old.column(target), pair.new.column(target))
    changes: dict[Change, list[str]] = {}
    before = Cells(pair.old, target)
    for (old, new), checks in _checks_by_cells(before, Cells(pair.new, target)).items():
        for change in compare_cells(old, new, in_sequence=in_sequence):
            changes.setdefault(change, []).extend(checks)
            tally.lacks_code |= new.evidence == "inspected"
            if change.new.status in FAULTS and not change.new.known_issue and before.was_kept_from(old):
                tally.unjudged += len(checks)
        for time in compare_times(old, new) if target.cc else ():  # a record does not name the CPU's model
            tally.timings += len(checks)
            if time.is_slowdown:
                tally.kinds["slowdown"] += len(checks)
                comparison.slowdowns += [Slowdown(pair, target, check, time) for check in checks]
    for change, checks in changes.items():
        tally.kinds[change.kind] += len(checks)
        # A file that imports on neither side has had none of its tests compared.
        compared = [check for check in checks if "::" in check or change.kind != "same"]
        if change.was_compared and change.new.evidence and compared:
            tally.compared[change.new.evidence] += len(compared)
        if change.kind != "same":
            comparison.entries.append(ChangedChecks(pair, target, change, sorted(checks)))
        elif change.new.status in FAULTS:
            tally.still_failing += len(checks)


def _checks_by_cells(old: Cells, new: Cells) -> dict[tuple[Cell, Cell], list[str]]:
    """Checks that fared alike share their cells, and are compared once."""
    grouped: dict[tuple[Cell, Cell], list[str]] = {}
    for check in sorted(old.checks | new.checks) or [INSTALL.id]:
        cells = old[check], new[check]
        # An uninstallable side adds nothing to a check that the other never answered.
        if check == INSTALL.id or not _only_a_setback(*cells):
            grouped.setdefault(cells, []).append(check)
    return grouped or {(old[INSTALL.id], new[INSTALL.id]): [INSTALL.id]}


def _only_a_setback(old: Cell, new: Cell) -> bool:
    statuses = {seen.status for cell in (old, new) for seen in cell.observations}
    return statuses <= {"uninstallable", "untested"}

"""Roll-ups: a feature on one target, and the overview of features by architecture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby

from pytest_gpumatrix._core import ARCHITECTURES
from pytest_gpumatrix._core.records import Stack

from .build import Table
from .cell import Cell, CellStatus, in_order
from .columns import Column
from .vocabulary import Evidence, Status, Target, weakest, worst

_ARCH_ORDER = ("cpu", *ARCHITECTURES, "unknown")


@dataclass(frozen=True, eq=False, slots=True)
class RollUp:
    status: Status  # the worst
    evidence: Evidence | None  # the weakest; None for `untested`
    emulated: Status | None  # what the profiles alone say
    counts: dict[Status, int]
    #: For an architecture: the targets that were run or have evidence. It speaks for no other.
    parts: tuple[tuple[Target, RollUp], ...] = ()
    left_out: int = 0  # the untested checks that no run selected
    by_markers: bool = False  # all that is known comes from the checks' own markers
    #: An earlier release or another card, and what it came to. That never counts for the status.
    aside: tuple[str, RollUp] | None = None

    @property
    def emulated_aside(self) -> Status | None:
        """The emulated result, where there is one and the headline does not already give it."""
        is_headline = (self.status, self.evidence) == (self.emulated, "emulated")
        return None if is_headline or self.emulated == "untested" else self.emulated

    @property
    def is_split(self) -> bool:
        """Whether the capabilities of the architecture differ."""
        return len({(part.status, part.evidence, part.aside) for _, part in self.parts}) > 1


UNTESTED = RollUp("untested", None, None, {"untested": 1})


@dataclass(eq=False)
class ArchGroup:
    """The columns of one architecture and variant."""

    arch: str
    variant: str
    columns: list[Column]
    rows: list[RollUp | None]  # for each feature; None where no check applies
    column_rows: list[list[RollUp | None]]  # the same for each column

    @cached_property
    def were_run(self) -> tuple[Target, ...]:
        return tuple(column.target for column in self.columns if column.runs)


@dataclass(eq=False)
class Overview:
    """One stack on one OS."""

    label: str
    os: str
    features: list[str]
    groups: list[ArchGroup]

    @property
    def columns(self) -> list[Column]:
        return [column for group in self.groups for column in group.columns]

    @property
    def was_run(self) -> bool:
        return any(column.runs for column in self.columns)

    @property
    def versions(self) -> list[tuple[Stack, list[Target]]]:
        """Each identity that the label stands for here, with the targets on which it was run."""
        found: list[tuple[Stack, list[Target]]] = []
        for column in self.columns:
            if not any(stack == column.stack for stack, _ in found):
                found.append(
                    (column.stack, [c.target for c in self.columns if c.runs and c.stack == column.stack])
                )
        return found


def roll_up(cells: Iterable[Cell], evidence: Evidence | None = None) -> RollUp | None:
    """Sums up checks, by their headlines or by one kind of evidence alone. None if no check applies."""
    own = list(cells)
    statuses = {cell: (cell.only(evidence) if evidence else cell).summary for cell in set(own)}
    return _roll_up(tuple(map(statuses.__getitem__, own)))


def overviews(table: Table) -> Iterator[Overview]:
    for label, entries in groupby(table.columns.values(), lambda column: column.stack.name):
        own = list(entries)
        every = [*own, *(column.earlier for column in own if column.earlier)]
        distinct = {id(column.cells): column.cells for column in every}
        members: dict[str, list[str]] = {}
        for check in sorted(set().union(*distinct.values())):
            members.setdefault(table.feature(check), []).append(check)
        # Named features come before the tests that are rows of their own.
        features = sorted(members, key=lambda row: (row in table.checks, row))
        checks = [members[feature] for feature in features]
        rows = {key: _rows(cells, checks) for key, cells in distinct.items()}
        for os, columns in groupby(own, lambda column: column.target.os):
            groups = [list(group) for _, group in groupby(sorted(columns, key=_group_key), _group_key)]
            yield Overview(
                label, os, features, [_group(g, [_column_rows(c, rows) for c in g]) for g in groups]
            )


def _column_rows(column: Column, rows: Mapping[int, list[RollUp | None]]) -> list[RollUp | None]:
    own = rows[id(column.cells)]
    if not column.earlier:
        return own
    pairs = zip(own, rows[id(column.earlier.cells)], strict=True)
    return [with_aside(roll, column.earlier.release, before) for roll, before in pairs]


@lru_cache(maxsize=65536)
def with_aside(roll: RollUp | None, name: str, other: RollUp | None) -> RollUp | None:
    if other is None or other.status == "untested":
        return roll
    return replace(roll or UNTESTED, aside=(name, other))


def _group_key(column: Column) -> tuple[int, str]:
    return _ARCH_ORDER.index(column.target.arch), column.target.variant


def _group(columns: list[Column], column_rows: list[list[RollUp | None]]) -> ArchGroup:
    targets = tuple((column.target, bool(column.runs)) for column in columns)
    joined = {rolls: _join(targets, rolls) for rolls in set(zip(*column_rows, strict=True))}
    rows = list(map(joined.__getitem__, zip(*column_rows, strict=True)))
    return ArchGroup(columns[0].target.arch, columns[0].target.variant, columns, rows, column_rows)


def _rows(cells: Mapping[str, Cell], checks: Sequence[Sequence[str]]) -> list[RollUp | None]:
    statuses = {cell: cell.summary for cell in set(cells.values())}
    by_check = dict(zip(cells, map(statuses.__getitem__, cells.values()), strict=True))
    return [_roll_up(tuple(map(by_check.get, members))) for members in checks]


@lru_cache(maxsize=65536)
def _roll_up(statuses: tuple[CellStatus | None, ...]) -> RollUp | None:
    applying = Counter(filter(None, statuses))
    return _of_counts(frozenset(applying.items())) if applying else None


@lru_cache(maxsize=65536)
def _of_counts(statuses: frozenset[tuple[CellStatus, int]]) -> RollUp:
    counts: Counter[Status] = Counter()
    for own, count in statuses:
        counts[own.status] += count
    if counts.keys() == {"works"} and (elsewhere := _passed_only_elsewhere(statuses)):
        counts = Counter({"works": counts["works"] - elsewhere, "untested": elsewhere})
    emulated = {own.emulated for own, _ in statuses}
    # A feature works under a profile only if all its checks ran under it.
    under_profile = worst(status or "untested" for status in emulated) if any(emulated) else None
    roll = _summed(counts, [own.evidence for own, _ in statuses], under_profile)
    by_markers = all(own.by_marker or own.status == "untested" for own, _ in statuses)
    return replace(
        roll, left_out=sum(count for own, count in statuses if own.left_out), by_markers=by_markers
    )


def _passed_only_elsewhere(statuses: frozenset[tuple[CellStatus, int]]) -> int:
    """How many checks the best card model lacks. Two models that each passed half do not add up to one."""
    measured = [(own.passed_on, count) for own, count in statuses if own.passed_on]
    models = {model for passed_on, _ in measured for model in passed_on}
    lacking = (sum(count for passed_on, count in measured if model not in passed_on) for model in models)
    return min(lacking, default=0)


@lru_cache(maxsize=65536)
def _join(targets: tuple[tuple[Target, bool], ...], rolls: tuple[RollUp | None, ...]) -> RollUp | None:
    present = [
        (target, was_run, roll) for (target, was_run), roll in zip(targets, rolls, strict=True) if roll
    ]
    nobody_ran_it = not any(was_run for _, was_run in targets)
    # What markers say of a capability that nobody ran must not cloud the one beside it that did run.
    parts = [
        (target, roll)
        for target, was_run, roll in present
        if was_run
        or roll.aside
        or (roll.counts.keys() != {"untested"} and (nobody_ran_it or not roll.by_markers))
    ]
    if not parts:
        return present[0][2] if present and nobody_ran_it else None
    counts: Counter[Status] = Counter()
    for _, roll in parts:
        counts.update(roll.counts)
    emulated = [roll.emulated for _, roll in parts if roll.emulated]
    evidence = [roll.evidence for _, roll in parts]
    joined = _summed(counts, evidence, worst(emulated) if emulated else None, tuple(parts))
    return joined if joined.is_split else replace(joined, aside=parts[0][1].aside)


def _summed(
    counts: Counter[Status],
    evidence: Sequence[Evidence | None],
    emulated: Status | None,
    parts: tuple[tuple[Target, RollUp], ...] = (),
) -> RollUp:
    status = worst(counts)
    kind = None if status == "untested" else weakest(filter(None, evidence))
    return RollUp(status, kind, emulated, in_order(counts), parts, sum(part.left_out for _, part in parts))

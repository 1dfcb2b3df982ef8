"""The table of one project: a release, with what earlier releases add and the cards that it promises."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_gpumatrix._core.facts import GpuModel
from pytest_gpumatrix._core.records import run_order

from .._base import UserError
from .boxes import box_reports
from .build import Table, build_table
from .cell import Facts, derive_cell
from .columns import Column
from .projects import ProjectRuns, as_release, by_release
from .vocabulary import Target


def project_table(project: ProjectRuns, release: str = "", cards: Sequence[GpuModel] = ()) -> Table:
    """Each release is a table of its own, so that none voids another's results."""
    releases = by_release(project.runs)
    shown = as_release(release) if release else next(iter(releases))
    if shown not in releases or (release and shown is None):
        known = ", ".join(map(str, filter(None, releases)))
        have = f"the records have {known}" if known else "the records name no release"
        raise UserError(f"--release: no record is of {release!r}; {have}")
    table, *earlier = (
        _of_release(build_table(runs, {card.cc for card in cards}), str(own or ""))
        for own, runs in releases.items()
        if own == shown or (own and shown and own < shown)
    )
    table.project, table.cards, table.earlier = project.name, tuple(cards), earlier
    table.boxes = box_reports(sorted((run.run for run in project.runs), key=run_order))
    _add_promised_rows(table)
    if earlier:
        _add_earlier(table, earlier)
    return table


def newest_results(project: ProjectRuns) -> Table:
    """For a comparison: each column is that of the newest release that ran there."""
    table = project_table(project)
    table.columns = {
        key: column if column.runs else column.earlier or column for key, column in table.columns.items()
    }
    return table


def _of_release(table: Table, release: str) -> Table:
    table.release = release
    for column in (*table.columns.values(), *table.replaced):
        column.release = release
    return table


def _add_promised_rows(table: Table) -> None:
    """Until a stack has run beside a card, nothing shows which of its tests use one."""
    blank = derive_cell((), Facts())
    has_met_a_card = {label for (label, target), own in table.columns.items() if target.cc and own.runs}
    for column in _promised(table):
        if column.stack.name not in has_met_a_card:
            on_cpu = table.columns[column.stack.name, Target(None, column.target.os)].cells
            tests = (check for check in on_cpu if not table.checks[check].collector)
            column.cells = dict(sorted({**dict.fromkeys(tests, blank), **column.cells}.items()))


def _promised(table: Table) -> Iterator[Column]:
    targets = table.promised_targets
    return (column for column in table.columns.values() if column.target in targets)


def _add_earlier(table: Table, earlier: Sequence[Table]) -> None:
    """`earlier` comes newest first."""
    for older in earlier:
        for key, column in older.columns.items():
            empty = Column(column.stack, column.target, [], {}, release=table.release)
            own = table.columns.setdefault(key, empty)
            if _realness(column) > max(_realness(own), _realness(own.earlier)):
                own.earlier = column
                table.checks = {**{check: older.checks[check] for check in column.cells}, **table.checks}
    table.checks = dict(sorted(table.checks.items()))
    table.columns = dict(sorted(table.columns.items(), key=lambda entry: (entry[0][0], entry[0][1].order)))
    table.runs = sorted((run for each in (table, *earlier) for run in each.runs), key=run_order)


def _realness(column: Column | None) -> int:
    """Nothing ran, a simulation did, or hardware did."""
    return max((1 if run.is_simulated else 2 for run in column.runs), default=0) if column else 0

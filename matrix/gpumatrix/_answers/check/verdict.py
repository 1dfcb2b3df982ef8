"""Which side is at fault, from the doctor's findings and the statuses of one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_gpumatrix._core.facts import Condition, Situation
from pytest_gpumatrix._core.records import Check, Record, is_placeholder

from ..._table import FAULTS, Cell, Status, Target, roll_up, table_of
from ..doctor import Notice

Side = Literal["libraries", "machine", "application", "undecided"]

_OF_THE_MACHINE = ("driver-broken", "card-not-visible")


@dataclass(frozen=True)
class Row:
    """One feature on one card's capability, or on the CPU."""

    feature: str
    target: Target
    status: Status
    evidence: str | None
    reason: str
    at_fault: bool
    gap: str | None = None  # why a check was not measured, which a hardware floor must not hide

    def as_data(self) -> dict[str, object]:
        shown = {name: value for name, value in vars(self).items() if name != "gap"}
        return {**shown, "target": str(self.target)}


@dataclass(frozen=True)
class Conclusion:
    side: Side
    words: str
    rows: Sequence[Row] = ()


def judge(findings: Sequence[Notice], record: Record | None) -> Conclusion:
    rows = list(_rows(record)) if record and record.results else []
    problems = [finding for finding in findings if finding.severity == "problem"]
    if machine := next((problem for problem in problems if problem.kind in _OF_THE_MACHINE), None):
        return Conclusion("machine", f"The machine is at fault. {machine.cause}", rows)
    if record and record.setback and record.setback.blame == "stack":
        return Conclusion(
            "libraries", f"The installed libraries are at fault: {record.setback.reason}.", rows
        )
    if faulty := [row for row in rows if row.at_fault]:
        features = ", ".join(dict.fromkeys(row.feature for row in faulty))
        words = f"The installed libraries are at fault: without the application, these go wrong: {features}."
        return Conclusion("libraries", words, rows)
    if problems:
        return Conclusion("libraries", f"The installed libraries are at fault. {problems[0].cause}", rows)
    if doubt := _doubt(record, rows):
        return Conclusion("undecided", f"Undecided: {doubt}.", rows)
    words = "The libraries passed on the GPU, so suspect the application, or a feature that is not listed."
    if lacking := dict.fromkeys(row.feature for row in rows if row.target.cc and row.status == "unsupported"):
        words += f" This card cannot do {', '.join(lacking)}: see whether the application asks for that."
    return Conclusion("application", words, rows)


def _shows_a_fault(cell: Cell) -> bool:
    if cell.status == "unsupported":
        return "inspected" in cell.findings  # the build lacks kernels; a hardware floor is nobody's fault
    return cell.status in FAULTS and cell.evidence == "measured"


def _doubt(record: Record | None, rows: Sequence[Row]) -> str:
    """Why the run does not clear the libraries; empty if it does."""
    if record is None:
        return "the checks left no record"
    machine = record.run.machine
    if "torch" not in record.run.stack.packages:
        return "this interpreter has no torch, so no GPU check ran. Name the application's own with --python"
    if not machine.gpus:
        return f"no GPU check ran, since this machine has {machine.hardware}"
    if record.setback:
        return f"no GPU check ran: {record.setback.reason}"
    if record.end is None or record.end.exit_status not in (0, 1):
        return "the run was cut short"
    passed = {row.target.cc for row in rows if (row.status, row.evidence) == ("works", "measured")}
    if idle := [card.name for card in machine.gpus if card.cc not in passed]:
        return f"no GPU check passed on {idle[0]}"
    for row in rows:
        if row.target.cc and (row.gap is not None or row.status == "untested"):
            return f"{row.feature} was not tested on the GPU: {row.gap or row.reason}"
    return ""


def _rows(record: Record) -> Iterator[Row]:
    table = table_of([record])
    checks = {check.id: check for check in record.checks}
    left_out = {result.check for result in record.results if result.cause == "deselected"}
    for column in table.columns.values():
        by_feature: dict[str, list[Cell]] = defaultdict(list)
        for check, cell in column.cells.items() if column.runs else ():
            if cell.applies and check not in left_out and not is_placeholder(check):
                own = cell.only("measured") if _is_below_a_floor(checks.get(check), column.target) else cell
                by_feature[table.feature(check)].append(own)
        yield from (_row(feature, column.target, cells) for feature, cells in sorted(by_feature.items()))


def _row(feature: str, target: Target, cells: Sequence[Cell]) -> Row:
    summed = roll_up(cells)
    assert summed  # the cells all apply
    example = max(cells, key=lambda cell: (cell.status == summed.status, _shows_a_fault(cell)))
    gap = next((cell.reason for cell in cells if cell.evidence != "measured"), None)
    at_fault = any(map(_shows_a_fault, cells))
    return Row(feature, target, summed.status, summed.evidence, example.reason, at_fault, gap)


def _is_below_a_floor(check: Check | None, target: Target) -> bool:
    """No build could serve such a card, so what this one lacks is beside the point."""
    situation = Situation(target.os, target.cc)
    conditions = map(Condition.parse, check.needs if check else ())
    return any(unmet.floor for condition in conditions for unmet in condition.unmet(situation))

"""What one release did, as the table reads its records."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core.records import Record, Stack

from ..._table import Evidence, Facts, Status, Target, derive_cell, table_of


class Place(NamedTuple):
    """Results are compared only within one of these."""

    target: Target
    evidence: Evidence
    card: str


class CheckResult(NamedTuple):
    status: Status
    reason: str = ""


@dataclass(frozen=True)
class Trial:
    version: Version
    answers: dict[Place, CheckResult] = field(default_factory=dict)
    otherwise: CheckResult = field(default=CheckResult("untested"))  # where `answers` has none
    module: CheckResult | None = None  # what became of the check's file, if it broke at collection
    stack: Stack | None = None
    records: tuple[Path, ...] = ()
    reused: bool = False

    def at(self, place: Place | None) -> CheckResult:
        """Without a place, the first answer that there is."""
        if place is None:
            return next(iter(self.answers.values()), self.otherwise)
        return self.answers.get(place, self.otherwise)


def read_trial(version: Version, check: str, records: dict[Path, Record]) -> Trial:
    """The records are of one identity and profile, and from like machines."""
    newest = max(records.values(), key=lambda record: record.run.started)
    trial = Trial(version, stack=newest.run.stack, records=tuple(sorted(records)))
    if setback := newest.setback:
        status: Status = "uninstallable" if setback.blame == "stack" else "untested"
        return replace(trial, otherwise=CheckResult(status, setback.reason))
    table = table_of(_as_one_stack(list(records.values()), newest.run.stack))
    answers, reason, module = {}, "", None
    for column in (column for column in table.columns.values() if column.runs):
        if cell := column.cells.get(check):
            reason = cell.reason if cell.observations else reason
            for finding in cell.findings.values():
                for card in finding.cards:  # only runs have cards
                    own = derive_cell(card.observations, Facts())
                    answers[Place(column.target, finding.evidence, card.name)] = CheckResult(
                        own.status, own.reason
                    )
        file = check.partition("::")[0]
        if not answers and (cell := column.cells.get(file)) and cell.observations:
            reason = f"{file} was not collected: {cell.reason}"
            module = CheckResult(cell.status, reason) if cell.evidence else None
    otherwise = CheckResult("untested", reason or "pytest does not collect it with this release")
    return replace(trial, answers=answers, otherwise=otherwise, module=None if answers else module)


def _as_one_stack(records: Sequence[Record], stack: Stack) -> list[Record]:
    """A label is only a name, and a copy of a record is no second run."""
    renamed = (replace(record, run=replace(record.run, stack=stack)) for record in records)
    by_length = sorted(renamed, key=lambda record: len(record.results))
    return list({record.run.id: record for record in by_length}.values())

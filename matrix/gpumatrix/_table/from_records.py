"""From run records to the support table.

table = load_table([Path("reports/runs")])
for (label, target), column in table.columns.items():
    column.stack, column.runs           # the versions that the label stands for there; who ran it
    for check, cell in column.cells.items():
        cell.status, cell.evidence      # the headline
        finding = cell.findings.get("measured")     # each kind of evidence, to compare like with like
        finding.cards[0].name, finding.cards[0].counts, finding.cards[0].timings
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

from pytest_gpumatrix._core.records import Record

from .._base import for_terminal
from .build import Table, build_table
from .loading import load_runs, record_files
from .observe import ObservedRun, observe


def load_table(places: Iterable[Path]) -> Table:
    """The table of these record files and folders. Raises UserError, naming each file that is refused."""
    return build_table(load_observed(places))


def load_observed(places: Iterable[Path]) -> list[ObservedRun]:
    """For building several tables from the same records."""
    return load_runs(record_files(places), _warn)


def table_of(records: Iterable[Record]) -> Table:
    """The table of records that are already read, each of another run."""
    return build_table(map(observe, records))


def _warn(message: str) -> None:
    print(f"gpumatrix: {for_terminal(message)}", file=sys.stderr)

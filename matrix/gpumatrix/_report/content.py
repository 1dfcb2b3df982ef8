"""What the outputs share, worked out once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from .._table import (
    BUILT_IN_SUITE,
    FAULTS,
    PASSES,
    UNNAMED_SUITE,
    CardTable,
    Cell,
    Column,
    Experience,
    History,
    KernelRow,
    Overview,
    Table,
    Timeline,
    ToolkitRow,
    card_table,
    experience_of,
    histories,
    kernel_rows,
    overviews,
    project_timelines,
    timelines,
    toolkit_rows,
)
from .details import Details
from .explanations import Explanations

DEFAULT_TITLE = "GPU support table"
#: Starts each file whose name depends on the records, so that a later build may remove it.
SIGNATURE = "Written by gpumatrix report"


@dataclass(eq=False)
class Content:
    table: Table
    title: str = DEFAULT_TITLE
    configured: frozenset[str] = frozenset()  # the labels that `run --stack` takes in the project's folder
    gpumatrix_package: str = ""  # what pip takes to install gpumatrix in the project's checkout
    has_data_files: bool = True  # the CSV, JSON, schemas and badges are written, so the page may link to them

    @cached_property
    def is_built_in(self) -> bool:
        """Only then is the table about the libraries. Any other is about its project alone."""
        runs = (run for column in self.table.columns.values() for run in column.with_earlier_runs)
        return all(run.suite.name == BUILT_IN_SUITE for run in runs)

    @property
    def subject(self) -> str:
        """`mylib 1.5.0`; empty for the built-in suite, and for a project without a name."""
        name = "" if self.table.project in (BUILT_IN_SUITE, UNNAMED_SUITE) else self.table.project
        return f"{name} {self.table.release}".strip()

    @cached_property
    def by_card(self) -> CardTable | None:
        """What a project's and a lab's outputs open with."""
        found = card_table(self.table) if self.table.boxes or not self.is_built_in else None
        return found if found and found.features else None

    @cached_property
    def overviews(self) -> list[Overview]:
        return list(overviews(self.table))

    @cached_property
    def histories(self) -> dict[Column, dict[str, History]]:
        return histories(self.table)

    @cached_property
    def experience(self) -> Experience:
        return experience_of(self.table)

    @cached_property
    def explanations(self) -> Explanations:
        return Explanations(self.table)

    @cached_property
    def details(self) -> Details:
        return Details(self.explanations)

    @cached_property
    def kernels(self) -> list[KernelRow]:
        return kernel_rows(self.table.targets) if self.is_built_in else []

    @cached_property
    def timelines(self) -> list[Timeline]:
        return list(
            timelines(self.table, self.kernels) if self.is_built_in else project_timelines(self.table)
        )

    @cached_property
    def toolkits(self) -> list[ToolkitRow]:
        return toolkit_rows(self.table.compiles)

    @cached_property
    def tested_a_gpu(self) -> bool:
        return any(
            cell.findings.keys() & {"measured", "emulated"} and cell.status != "uninstallable"
            for own in self.table.columns.values()
            for column in (own, own.earlier)
            if column and column.runs and column.target.cc
            for cell in column.cells.values()
        )

    @cached_property
    def best_overview(self) -> Overview | None:
        """The one to show first: the stack and OS where the most is proven to work, GPUs before the CPU."""
        return max(self.overviews, key=_coverage, default=None)


def _coverage(overview: Overview) -> tuple[int, int, bool, str]:
    working = [group.arch for group in overview.groups for row in group.rows if row and row.status in PASSES]
    latest = max((run.started for column in overview.columns for run in column.runs), default="")
    return len(working) - working.count("cpu"), len(working), overview.was_run, latest


def problems(column: Column) -> dict[Cell, list[str]]:
    """The cells where a check went wrong by any evidence, each with its checks."""
    faulty = {
        cell
        for cell in set(column.cells.values())
        if any(finding.status in FAULTS for finding in cell.findings.values())
    }
    found: dict[Cell, list[str]] = {}
    for check, cell in column.cells.items() if faulty else ():
        if cell in faulty:
            found.setdefault(cell, []).append(check)
    return found

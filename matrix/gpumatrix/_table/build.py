"""Builds the table from observed runs and facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pytest_gpumatrix._core import CAPABILITIES
from pytest_gpumatrix._core.records import Check, Compile, Run, Setback, Stack

from .._base import UserError
from .cell import Cell, Facts, derive_cell
from .checks import INSTALL, CheckIndex, CheckSet, row_of
from .facts import ColumnFacts
from .merge import group_by_cell, select_runs, suite_age
from .observe import Observation, ObservedRun, setback_observations
from .vocabulary import Target

CELL_LIMIT = 50_000_000
_USUAL_OSES = ("linux", "windows")


@dataclass(eq=False)
class Column:
    """One stack on one target."""

    stack: Stack  # the label and the versions that it stands for here
    target: Target
    runs: list[Run]  # oldest first; empty where nobody ran it
    cells: Mapping[str, Cell]  # by check id, in the order of the ids
    setback: Setback | None = None


@dataclass(eq=False)
class Table:
    checks: dict[str, Check]  # by id, in the order of the ids
    columns: dict[tuple[str, Target], Column]  # by label and target, in their order
    replaced: list[Column]  # the earlier identities of labels
    runs: list[Run]  # every run that was read, oldest first
    compiles: list[Compile]  # oldest first

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for label, _ in self.columns))

    @property
    def targets(self) -> list[Target]:
        return sorted({target for _, target in self.columns}, key=lambda target: target.order)

    def cell(self, check: str, target: Target, label: str) -> Cell:
        """Any cell, also one that nothing is known about."""
        column = self.columns.get((label, target))
        return (column and column.cells.get(check)) or derive_cell((), Facts())

    def feature(self, check: str) -> str:
        """The row that a check belongs to. One without a feature is its own row."""
        return row_of(self.checks[check])


def build_table(observed: Iterable[ObservedRun]) -> Table:
    every = sorted(observed, key=lambda run: (run.run.started, run.run.id))
    runs = [run for run in every if run.checks or run.setback or not run.compiles]  # compilers are no stack
    index = CheckIndex(runs)
    selections = list(select_runs(runs))
    by_label: dict[str, list[ObservedRun]] = {}
    for run in runs:
        by_label.setdefault(run.run.stack.name, []).append(run)
    targets = _all_targets([selection.target for selection in selections])
    if len(by_label) * len(targets) * len(index.checks) > CELL_LIMIT:
        size = f"{len(index.checks):,} checks on {len(targets)} targets and {len(by_label):,} stacks"
        raise UserError(f"{size} are more than the {CELL_LIMIT:,} cells that one table takes")

    columns, replaced = {}, []
    grouped = group_by_cell([_observed(selection.target, selection.runs, index) for selection in selections])
    for (label, target, own, shown), seen in zip(selections, grouped, strict=True):
        if shown:
            columns[label, target] = _run_column(target, own, seen, index)
        else:
            replaced.append(_run_column(target, own, seen, index))
    used = set().union(*(column.cells for column in columns.values()))

    for label, own in by_label.items():
        for os in {target.os for target in targets}:
            missing = [target for target in targets if target.os == os and (label, target) not in columns]
            for column in _unrun_columns(missing, _stand_in_runs(own, os), index):
                columns[label, column.target] = column
    used.update(*{id(column.cells): column.cells for column in columns.values() if not column.runs}.values())

    checks = {**index.checks, INSTALL.id: INSTALL}
    return Table(
        checks={check: checks[check] for check in sorted(used.union(*(column.cells for column in replaced)))},
        columns=dict(sorted(columns.items(), key=lambda entry: (entry[0][0], entry[0][1].order))),
        replaced=replaced,
        runs=[run.run for run in every],
        compiles=[attempt for run in every for attempt in run.compiles],
    )


def _all_targets(were_run: Sequence[Target]) -> set[Target]:
    oses = {*_USUAL_OSES, *(target.os for target in were_run)}
    cards = [cc for cc in CAPABILITIES if not cc.is_tegra]
    return {*were_run, *(Target(cc, os) for os in oses for cc in (None, *(cards if os != "macos" else ())))}


def _observed(target: Target, runs: Sequence[ObservedRun], index: CheckIndex) -> dict[Observation, list[str]]:
    observed = {}
    for position, run in enumerate(runs):
        mended = index.mended_modules(run, runs[position + 1 :]) if index.broken_modules[run] else None
        for seen, ids in run.observed.items():
            if seen.target == target:
                observed[seen] = [check for check in ids if check not in mended] if mended else ids
        for seen in setback_observations(run.run, run.setback) if run.setback else ():
            if seen.target == target:
                observed[seen] = list(index.expected([run], on_gpu=bool(target.cc)).numbers) or [INSTALL.id]
    return observed


def _run_column(
    target: Target,
    runs: Sequence[ObservedRun],
    seen: Mapping[str, tuple[Observation, ...]],
    index: CheckIndex,
) -> Column:
    stack = next((run for run in reversed(runs) if not _stopped_by_machine(run)), runs[-1]).run.stack
    installed = [run.run for run in runs if not run.setback]
    facts = ColumnFacts(stack, target, installed, was_run=True)
    expected = index.expected(runs, on_gpu=bool(target.cc))
    if needless := index.stand_ins.intersection(seen).difference(expected.numbers):
        seen = {check: own for check, own in seen.items() if check not in needless}
    if not seen.keys() <= expected.numbers.keys():
        expected = index.check_set(expected.numbers.keys() | seen.keys())
    about = list(map(facts.about, expected.demands))
    keys = [(seen.get(check, ()), number) for check, number in expected.numbers.items()]
    derived = {key: derive_cell(key[0], about[key[1]]) for key in set(keys)}
    cells = dict(zip(expected.numbers, map(derived.__getitem__, keys), strict=True))

    for check, module in _blocked(cells, runs, index):
        known = about[expected.numbers[check]]
        cells[check] = derive_cell((), known._replace(why_not_run=f"{module} was not collected"))
    setback = next((run.setback for run in runs if run.setback), None)
    return Column(stack, target, [run.run for run in runs], cells, setback)


def _blocked(
    cells: Mapping[str, Cell], runs: Sequence[ObservedRun], index: CheckIndex
) -> list[tuple[str, str]]:
    """The checks, each with its module, that the newest suite version could not collect.

    What they did before the edit that broke the module no longer holds.
    """
    suite = max((run.run for run in runs), key=suite_age).suite
    modules = {module for run in runs if run.run.suite == suite for module in index.broken_modules[run]}
    return [
        (check, module)
        for module in modules
        for check, cell in cells.items()
        if check.startswith(f"{module}::") and cell.applies
        if all(seen.run.suite != suite for seen in cell.observations)
    ]


def _unrun_columns(
    targets: Sequence[Target], runs: Sequence[ObservedRun], index: CheckIndex
) -> Iterator[Column]:
    stack, installed = runs[-1].run.stack, [run.run for run in runs if not run.setback]
    on_cpu, on_gpu = index.expected(runs, on_gpu=False), index.expected(runs, on_gpu=True)
    for target in targets:
        facts = ColumnFacts(stack, target, installed, was_run=False)
        expected = on_gpu if target.cc else on_cpu
        yield Column(
            stack, target, [], _cells_from_facts(expected, tuple(map(facts.about, expected.demands)))
        )


@lru_cache(maxsize=1024)
def _cells_from_facts(expected: CheckSet, facts: tuple[Facts, ...]) -> Mapping[str, Cell]:
    """Most columns that nobody ran are alike, and share their cells."""
    cells = [derive_cell((), each) for each in facts]
    return {check: cells[number] for check, number in expected.numbers.items()}


def _stand_in_runs(runs: Sequence[ObservedRun], os: str) -> list[ObservedRun]:
    """The runs whose versions a label stands for on the targets of this OS where nobody ran it."""

    def fitness(run: ObservedRun) -> tuple[bool, bool, bool]:
        torch = run.run.stack.packages.get("torch")
        return not run.setback, not torch or torch.cuda != "cpu", run.run.machine.os == os

    best = max(reversed(runs), key=fitness).run.stack
    return [run for run in runs if run.run.stack == best]


def _stopped_by_machine(run: ObservedRun) -> bool:
    return run.setback is not None and run.setback.blame == "machine"

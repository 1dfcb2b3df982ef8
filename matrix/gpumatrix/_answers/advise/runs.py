"""What run records say about the advised versions on the advised cards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pytest_gpumatrix._core.facts import parse_version

from ..._table import (
    FAULTS,
    Cell,
    Column,
    Table,
    checked_stack,
    experience_of,
    published_experience,
    roll_up,
    settings_of,
)
from .advice import Advice
from .older_drivers import for_older_drivers

_NOT_RUN = (
    "No run record backs this, and inspection never shows that a stack works. gpumatrix check tries it, "
    "and --records adds other people's runs."
)


def with_runs(advice: Advice, table: Table | None) -> Advice:
    """Adds the checked stack, and what the records show of the advised one, or else that none does."""
    if advice.split:
        return replace(advice, split=tuple(with_runs(part, table) for part in advice.split))
    if not advice.packages:
        return advice
    runs = list(_run_evidence(advice, table)) if table else []
    experience = (*published_experience(), *(experience_of(table) if table else ()))
    checked = checked_stack(experience, advice.needs)
    older = tuple(for_older_drivers(experience, advice.needs, checked.cuda if checked else advice.cuda or ""))
    not_run = [] if checked and checked.packages == advice.packages else [_NOT_RUN]
    return replace(
        advice, evidence=(*advice.evidence, *(runs or not_run)), checked=checked, older_drivers=older
    )


def _run_evidence(advice: Advice, table: Table) -> Iterator[str]:
    """A run of other versions is named as such: it tells about those, and never proves the advice."""
    capabilities = {card.cc for card in advice.needs.cards}
    for (label, target), column in table.columns.items():
        if column.runs and target.cc in capabilities and target.os == advice.needs.os:
            same, other = _compare(advice, column)
            if not same:
                continue
            versions = (
                f"not the advised stack: it had {', '.join(other)}" if other else "the advised versions"
            )
            for evidence, outcome in _outcomes(column, table, advice.needs.features):
                yield f"{evidence}: stack {label!r} on {target} ({versions}): {outcome}"


def _compare(advice: Advice, column: Column) -> tuple[list[str], list[str]]:
    same, other = [], []
    for name, version in advice.packages.items():
        if package := column.stack.packages.get(name):
            build_differs = package.source or (name == "torch" and package.cuda != advice.cuda)
            if parse_version(package.version) == parse_version(version) and not build_differs:
                same.append(name)
            else:
                build = package.source or (package.cuda and f"CUDA {package.cuda}")
                other.append(f"{name} {package.version}" + (f" [{build}]" if build else ""))
    return same, other


def _outcomes(column: Column, table: Table, wanted: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    cells: dict[str, list[Cell]] = defaultdict(list)
    for check, cell in column.cells.items():
        if cell.applies and (not wanted or table.feature(check) in wanted):
            cells[table.feature(check)].append(cell)
    for evidence in ("measured", "emulated", "simulated"):
        by_status = defaultdict(list)
        for feature, own in cells.items():
            if any(evidence in cell.findings for cell in own) and (summed := roll_up(own, evidence)):
                by_status[summed.status].append(feature)
        cards = [c for own in cells.values() for x in own if (f := x.findings.get(evidence)) for c in f.cards]
        faults_first = sorted(by_status, key=lambda status: status not in FAULTS)
        if by_status:
            words = "; ".join(f"{status}: {', '.join(by_status[status])}" for status in faults_first)
            names = " and ".join(sorted({card.name for card in cards}))
            yield " with ".join([f"{evidence} on {names}", *settings_of(cards)]), words

"""Narrows a table to the stacks and targets that a lab or a library cares about."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_gpumatrix._core import ARCHITECTURES, unknown
from pytest_gpumatrix._core.facts import resolve_gpu

from .._base import UserError
from .build import Table
from .vocabulary import Target


def narrow(table: Table, stacks: Sequence[str], targets: Sequence[str], oses: Sequence[str]) -> Table:
    """An empty list keeps all. A target is `cpu`, `tested`, an architecture, a capability or a card."""
    if not (stacks or targets or oses):
        return table
    for label in stacks:
        if label not in table.labels:
            raise UserError(unknown("stack", label, table.labels))
    columns = {key: column for key, column in table.columns.items() if not stacks or key[0] in stacks}
    tested = {column.target for column in columns.values() if column.runs or column.earlier}
    tests = [_target_test(text, tested) for text in targets]
    columns = {
        (label, target): column
        for (label, target), column in columns.items()
        if (not oses or target.os in oses) and (not tests or any(test(target) for test in tests))
    }
    if not columns:
        raise UserError(f"no record is for {' or '.join([*targets, *oses])}")
    replaced = [column for column in table.replaced if (column.stack.name, column.target) in columns]
    kept = [*columns.values(), *replaced, *(column.earlier for column in columns.values() if column.earlier)]
    checks = set().union(*(column.cells for column in kept))
    runs = {run.id for column in kept for run in column.runs}
    return replace(
        table,
        checks={name: check for name, check in table.checks.items() if name in checks},
        columns=columns,
        replaced=replaced,
        runs=[run for run in table.runs if run.id in runs],
    )


def _target_test(text: str, tested: set[Target]) -> Callable[[Target], bool]:
    word = text.strip().lower()
    if word == "tested":
        return tested.__contains__
    if word == "cpu" or word in ARCHITECTURES:
        return lambda target: target.arch == word
    try:
        cc = resolve_gpu(text).cc
    except ValueError as error:
        raise UserError(f"--target: {error}") from None
    return lambda target: target.cc == cc

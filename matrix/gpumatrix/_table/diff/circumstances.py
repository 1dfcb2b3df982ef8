"""What differs between two sides besides their results: versions, tests, drivers and GPU code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pytest_gpumatrix._core.records import Run, Stack

from ..columns import Column
from ..kernels import kernel_verdict, package_words
from ..vocabulary import Target
from .sides import Pair, Side


def version_changes(old: Stack, new: Stack) -> list[str]:
    """`bitsandbytes 0.48.2 -> 0.50.2`, for Python and each library that differs."""
    changes = [f"Python {old.python} -> {new.python}"] if old.python != new.python else []
    for name in sorted({*old.packages, *new.packages}):
        if old.packages.get(name) != new.packages.get(name):
            changes.append(f"{name} {_build(old, name)} -> {_build(new, name)}")
    return changes


def _build(stack: Stack, name: str) -> str:
    package = stack.packages.get(name)
    return package_words(name, package).removeprefix(f"{name} ") if package else "none"


def share_all_runs(old: Column | None, new: Column | None) -> bool:
    return bool(old and new and {run.id for run in old.runs} == {run.id for run in new.runs})


def notes_on(pair: Pair) -> Iterator[str]:
    """Each note once, with the targets that it holds for unless that is all of them."""
    shared = sorted(pair.old.targets_run & pair.new.targets_run, key=lambda target: target.order)
    notes: dict[str, list[Target]] = {}
    for target in shared:
        old, new = pair.old.column(target), pair.new.column(target)
        assert old and new
        for note in _differences(old, new):
            notes.setdefault(note, []).append(target)
    for note, targets in notes.items():
        yield note if targets == shared else f"{note} (on {', '.join(map(str, targets))})"
    yield from _code_changes(pair)


def _differences(old: Column, new: Column) -> Iterator[str]:
    if share_all_runs(old, new):
        yield "both sides hold the same runs, so nothing was tested again"
        return
    if {run.id for run in old.runs} & {run.id for run in new.runs}:
        yield "some runs are on both sides, and their passes can hide lost coverage"
    if old.setback or new.setback:  # such a record holds only the versions that were asked for
        for name, setback in (("old", old.setback), ("new", new.setback)):
            if setback:
                yield f"the {name} side did not get to its checks: {setback.reason}"
        return
    yield ", ".join(version_changes(old.stack, new.stack)) or "the versions are the same"
    if {run.suite for run in _last_runs(old)} != {run.suite for run in _last_runs(new)}:
        yield "the tests or what they import from the project differ too, so a change may come from the tests"
    drivers = [
        sorted({run.machine.driver.version or "none" for run in _last_runs(side)}) for side in (old, new)
    ]
    if old.target.cc and drivers[0] != drivers[1]:
        yield f"driver {', '.join(drivers[0])} -> {', '.join(drivers[1])}"


def _last_runs(column: Column) -> Iterable[Run]:
    return {(run.box, run.machine.gpus, run.profile): run for run in column.runs}.values()


def _code_changes(pair: Pair) -> Iterator[str]:
    """Also for the cards that nobody ran."""
    oses = {t.os for t in pair.old.targets_run} & {t.os for t in pair.new.targets_run}
    packages = sorted({name for check in pair.new.table.checks.values() for name in check.kernels})
    targets = [t for t in pair.new.table.targets if t.cc and t.os in oses and not t.variant]
    changed: dict[tuple[str, str, str], list[str]] = {}
    for name in packages:
        for target in targets:
            had, has = _holds_code(pair.old, name, target), _holds_code(pair.new, name, target)
            if {had, has} == {True, False}:
                verb = "now holds" if has else "no longer holds"
                changed.setdefault((name, verb, target.os), []).append(str(target.cc))
    for (name, verb, os), capabilities in changed.items():
        yield f"{name} {verb} GPU code for {', '.join(capabilities)} on {os} (inspected)"


def _holds_code(side: Side, name: str, target: Target) -> bool | None:
    column = side.column(target)
    if column is None or name not in column.stack.packages:
        return None
    torch = column.stack.packages.get("torch")
    if torch and torch.cuda == "cpu":  # on a machine with that card it would have been another build
        return None
    runs = [run for run in side.table.runs if run.stack == column.stack]
    verdict, _ = kernel_verdict(name, column.stack, target, runs)
    return None if verdict is None else verdict != "no"

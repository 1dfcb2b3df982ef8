"""The page's data for one stack: its overviews, and the cells behind them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import Any

from pytest_gpumatrix._core.facts import name_table, resolve_gpu, sold_sizes
from pytest_gpumatrix._core.records import Run

from ..._table import (
    BUILT_IN_SUITE,
    ArchGroup,
    Cell,
    Column,
    History,
    Overview,
    RollUp,
    Target,
)
from .. import words
from ..badges import badge_path
from ..content import Content
from ..details import to_json
from .numbering import Numbering
from .recipes import recipe


def stack_parts(content: Content) -> Iterator[tuple[str, str]]:
    """Named by the stack's position. The stack that is shown first comes first."""
    stacks = [list(own) for _, own in groupby(content.overviews, lambda overview: overview.label)]
    for number in sorted(range(len(stacks)), key=lambda n: content.best_overview not in stacks[n]):
        yield f"stack-{number}", _StackData(content, stacks[number]).encoded()


class _StackData:
    """Marks and cells are listed once each, and referred to by position; null stands for none."""

    def __init__(self, content: Content, overviews: list[Overview]) -> None:
        self._content, self._overviews = content, overviews
        self._columns = [column for overview in overviews for column in overview.columns]
        self._columns += [column.earlier for column in self._columns if column.earlier]
        self._checks = sorted(set().union(*{id(c.cells): c.cells for c in self._columns}.values()))
        self._marks: dict[tuple[words.CellLabel, ...], int] = {}
        self._details: dict[str, int] = {}
        self._histories: dict[History, int] = {}
        self._recipes = Numbering()

    def encoded(self) -> str:
        features = self._overviews[0].features
        position = {feature: number for number, feature in enumerate(features)}
        data: dict[str, Any] = {
            "features": features,
            "checks": [[check, position[self._content.table.feature(check)]] for check in self._checks],
            "runs": {
                run.id: {**_run(run), "recipe": self._recipes[_recipe_of(run)]}
                for column in self._columns
                for run in column.cited_runs
            },
            "oses": {overview.os: self._overview(overview) for overview in self._overviews},
        }
        marks = [[mark._asdict() for mark in each] for each in self._marks]
        data |= {**self._history_lists(), "recipes": self._recipes.values}
        return f'{to_json({**data, "marks": marks})[:-1]},"details":[{",".join(self._details)}]}}'

    def _overview(self, overview: Overview) -> dict[str, Any]:
        return {
            "wasRun": overview.was_run,
            "versions": words.version_lines(overview),
            "setbacks": words.setback_lines(overview),
            "groups": [self._group(overview, group) for group in overview.groups],
        }

    def _group(self, overview: Overview, group: ArchGroup) -> dict[str, Any]:
        return {
            "arch": group.arch,
            "variant": group.variant,
            "wereRun": words.capabilities(group.were_run),
            "badge": badge_path(overview, group)
            if overview.was_run and self._content.has_data_files
            else None,
            "rows": self._rows(group.rows, group.were_run),
            "columns": list(map(self._column, group.columns, group.column_rows)),
        }

    def _column(self, column: Column, rows: list[RollUp | None]) -> dict[str, Any]:
        numbers: dict[Cell | None, int] = {
            cell: self._details.setdefault(self._content.details[cell], len(self._details))
            for cell in dict.fromkeys(column.cells.values())
        }
        before = [row.aside[1] if row and row.aside else None for row in rows] if column.earlier else []
        return {
            **({"earlier": self._column(column.earlier, before)} if column.earlier else {}),
            "release": column.release,
            "cc": str(column.target.cc or ""),
            "versions": words.versions(column.stack),
            "recipe": self._recipes[recipe(column.stack, column.target.os, filter(None, [column.target.cc]))],
            "runs": [run.id for run in column.cited_runs],
            "rows": self._rows(rows),
            "cells": list(map(numbers.get, map(column.cells.get, self._checks))),
            "history": self._history_numbers(column),
            **({} if self._content.is_built_in else _memory(column)),
        }

    def _history_numbers(self, column: Column) -> list[int | None] | None:
        by_check = self._content.histories.get(column)
        if not by_check:
            return None
        own = map(by_check.get, self._checks)
        return [self._histories.setdefault(each, len(self._histories)) if each else None for each in own]

    def _history_lists(self) -> dict[str, Any]:
        sources: dict[str, int] = {}
        histories = [
            [
                [sources.setdefault(f"{period.source} ({period.source.evidence})", len(sources)), *period[1:]]
                for period in history
            ]
            for history in self._histories
        ]
        return {"sources": list(sources), "histories": histories}

    def _rows(self, rows: list[RollUp | None], were_run: tuple[Target, ...] = ()) -> list[int | None]:
        numbers: dict[RollUp | None, int] = {
            row: self._marks.setdefault(tuple(words.marks(row, were_run)), len(self._marks))
            for row in dict.fromkeys(rows)
            if row
        }
        return list(map(numbers.get, rows))


def _memory(column: Column) -> dict[str, Any]:
    """A pass on a card with 24 GiB is shown to the owner of one with 3."""
    seen = (each for cell in set(column.cells.values()) for each in cell.observations)
    peak = max((each.peak_memory or 0 for each in seen), default=0) / 2**30
    if not peak:
        return {}
    models = (name for name, cc, *_ in name_table()["cards"] if cc == str(column.target.cc))
    return {"peak": peak, "tooSmall": [name for name in models if min(sold_sizes(name), default=peak) < peak]}


def _run(run: Run) -> dict[str, Any]:
    return {
        "date": run.started[:10],
        "cards": {card.name: _model_name(card.name) for card in run.machine.gpus},
        "driver": run.machine.driver.version,
        "profile": run.profile and run.profile.name,
        "suite": f"{run.suite.name} {run.suite.version}",
        "builtIn": run.suite.name == BUILT_IN_SUITE,
        "commit": run.suite.commit,
        "note": run.note,
    }


def _recipe_of(run: Run) -> dict[str, Any]:
    emulated = [run.profile.cc] if run.profile and run.profile.cc else []
    return recipe(run.stack, run.machine.os, [*emulated, *(card.cc for card in run.machine.gpus)])


@cache
def _model_name(name: str) -> str:
    """The name under which the card search knows what the driver calls `name`."""
    with suppress(ValueError):
        return resolve_gpu(name).name
    return name

"""Each cell's results by date, through every change of versions and tests."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from .build import Table
from .columns import Column
from .observation import Observation, Source
from .vocabulary import Status, Target


class Period(NamedTuple):
    """Runs in a row that ended alike, on one card model and box."""

    source: Source
    status: Status
    first: str  # a date
    last: str
    runs: int


History = tuple[Period, ...]


def histories(table: Table) -> dict[Column, dict[str, History]]:
    """By check, for the columns that were run on more than one day."""
    earlier: dict[tuple[str, Target], list[Column]] = {}
    for column in table.replaced:
        earlier.setdefault((column.stack.name, column.target), []).append(column)
    found = {}
    for key, column in table.columns.items():
        columns = [*earlier.get(key, ()), column]
        if len({run.started[:10] for each in columns for run in each.runs}) > 1:
            found[column] = _by_check(columns)
    return found


def _by_check(columns: Sequence[Column]) -> dict[str, History]:
    known: dict[tuple[Observation, ...], History] = {}
    by_check = {}
    for check in columns[-1].cells:
        observations = tuple(chain.from_iterable(column.every_result.get(check, ()) for column in columns))
        if observations not in known:
            known[observations] = _periods(observations)
        if known[observations]:
            by_check[check] = known[observations]
    return by_check


def _periods(observations: Sequence[Observation]) -> History:
    by_source: dict[Source, list[Observation]] = {}
    # The fault of a card that was left behind is in two columns.
    for seen in sorted(dict.fromkeys(observations), key=attrgetter("run.started")):
        if seen.selected and seen.applies:
            by_source.setdefault(seen.source, []).append(seen)
    periods = []
    for source in sorted(by_source):
        for status, group in groupby(by_source[source], attrgetter("status")):
            alike = list(group)
            periods.append(
                Period(source, status, alike[0].run.started[:10], alike[-1].run.started[:10], len(alike))
            )
    return tuple(periods)

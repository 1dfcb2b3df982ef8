"""The table of features by cards in words, for the page, support.md and a README."""

from __future__ import annotations

from collections import Counter

from .._table import STATUSES, CardColumn, CardTable, RollUp
from . import words
from .content import Content


def lead(content: Content) -> str:
    """`mylib 1.5.0, last tested on 2026-03-01.`"""
    runs = (run for column in content.table.columns.values() for run in column.runs)
    date = max((run.started[:10] for run in runs), default="")
    if not date:
        return f"{content.subject} has no run here."
    return f"{content.subject}, last tested on {date}." if content.subject else f"Last tested on {date}."


def heading(own: CardColumn) -> str:
    name, target, box = own.card
    named = f"{box}: {name}" if box else name
    return named if target.os == "linux" else f"{named} on {words.os_name(target.os)}"


def verdict(own: CardColumn) -> str:
    """Of its features: `3 clear (simulated), 1 unsupported (inspected)`."""
    rows = list(filter(None, own.rows))
    asides = [row.aside for row in rows if row.aside]
    text = _counted(rows) or "no test has used it"
    return f"{text}; {asides[0][0]}: {_counted([roll for _, roll in asides])}" if asides else text


def basis(own: CardColumn, table: CardTable) -> str:
    """When it ran, and with which versions, unless all cards share those."""
    stack = own.column.stack
    name = f"stack {stack.name}" + ("" if shared_versions(table) else f" ({words.versions(stack)})")
    text = f"Tried on {own.date} with {name}." if own.date else f"Not tried. The column is of {name}."
    if own.aside and own.aside is not own.column:
        text += f" {own.aside.release} was tried with {words.versions(own.aside.stack)}."
    return text


def shared_versions(table: CardTable) -> str:
    first, *others = (own.column.stack for own in table.columns)
    return f"All with {words.versions(first)}." if all(stack == first for stack in others) else ""


def rows_to_show(table: CardTable, most: int) -> list[int]:
    """Where there are too many, the worst."""

    def rank(number: int) -> int:
        return min(STATUSES.index(row.status) for own in table.columns if (row := own.rows[number]))

    numbers = range(len(table.features))
    return list(numbers) if len(numbers) <= most else sorted(sorted(numbers, key=rank)[:most])


def _counted(rows: list[RollUp]) -> str:
    counts = Counter((row.status, row.evidence) for row in rows)
    return ", ".join(
        f"{count} {'work' if status == 'works' and count > 1 else status}" + f" ({evidence})" * bool(evidence)
        for (status, evidence), count in counts.most_common()
    )

"""A comparison in a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base import for_log, one_line
from ..._table.diff import RULE, ChangedChecks, Comparison
from . import words

_CHECKS_SHOWN = 20  # of those that changed alike


def as_text(comparison: Comparison) -> str:
    return for_log("\n".join(_lines(comparison)))


def _lines(comparison: Comparison) -> Iterator[str]:
    yield from map(one_line, words.box_lines(comparison))
    for pair, notes in comparison.notes.items():
        yield one_line(f"Stack {pair.name}")
        yield from (f"  {one_line(note)}" for note in notes)
    for kind, heading in words.HEADINGS.items():
        if entries := words.entries_of(comparison, kind):
            yield f"\n{heading}:"
            for entry in entries:
                yield from _entry(comparison, entry)
    if comparison.slowdowns:
        yield "\nSlowdowns:"
        for slowdown in comparison.slowdowns:
            time = slowdown.time
            yield f"  {one_line(words.place(comparison, slowdown))}: {time.ratio:.2f} times as long"
            yield f"    {one_line(f'{slowdown.check}, {time.name}')}: {time.old} -> {time.new}"
        yield f"  {RULE}"
    yield f"\n{words.summary(comparison)}"
    yield "\nVerdicts:"
    width = max(len(one_line(str(target))) for target in ["", *comparison.tallies])
    for target, tally in comparison.tallies.items():
        yield f"  {one_line(str(target)):<{width}}  {tally.verdict}: {words.details(tally)}"


def _entry(comparison: Comparison, entry: ChangedChecks) -> Iterator[str]:
    yield f"  {one_line(words.place(comparison, entry))}: {words.transition(entry.change)}"
    yield from (f"    {one_line(check)}" for check in entry.checks[:_CHECKS_SHOWN])
    if len(entry.checks) > _CHECKS_SHOWN:
        yield f"    ... and {len(entry.checks) - _CHECKS_SHOWN:,} more, which --json lists"
    yield from (f"      {one_line(reason)}" for reason in words.reasons(entry.change))

"""A comparison as Markdown, short enough for a comment on a pull request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._base import for_markdown
from ..._table.diff import RULE, ChangedChecks, Comparison, Slowdown
from . import words

#: GitHub takes 65,536 characters in a comment. The verdicts come on top of this, and are never left out.
_ROOM = 45_000
_ROOM_FOR_NOTES = 5_000
_CHECKS_SHOWN = 10


def as_markdown(comparison: Comparison) -> str:
    notes = [
        f"- Stack {_text(pair.name)}{': ' if notes else ''}{'; '.join(map(_text, notes))}"
        for pair, notes in comparison.notes.items()
    ]
    boxes = [f"- **{for_markdown(line)}**" for line in words.box_lines(comparison)]
    blocks = [
        "## gpumatrix diff",
        f"**{words.summary(comparison)}**",
        _within([*boxes, *notes], _ROOM_FOR_NOTES),
    ]
    for heading, columns, rows in _tables(comparison):
        room = min(_ROOM - sum(map(len, blocks)), _ROOM // 3)  # so that one table crowds out no other
        blocks += [f"### {heading}", f"{_head(columns)}\n{_within(rows, room)}"]
    if comparison.slowdowns:
        blocks.append(RULE)
    verdicts = [
        _row([_text(str(target)), f"**{tally.verdict}**", words.details(tally)])
        for target, tally in comparison.tallies.items()
    ]
    return "\n\n".join(
        [*blocks, "### Verdicts", "\n".join([_head(["Target", "Verdict", "Basis"]), *verdicts])]
    )


def _tables(comparison: Comparison) -> Iterator[tuple[str, list[str], list[str]]]:
    for kind, heading in words.HEADINGS.items():
        if entries := words.entries_of(comparison, kind):
            yield heading, ["Where", "Checks", "Change", "Why"], [_entry(comparison, e) for e in entries]
    if comparison.slowdowns:
        rows = [_slowdown(comparison, slowdown) for slowdown in comparison.slowdowns]
        yield "Slowdowns", ["Where", "Check", "Timing", "Old", "New", "Ratio"], rows


def _entry(comparison: Comparison, entry: ChangedChecks) -> str:
    checks = [_text(check) for check in entry.checks[:_CHECKS_SHOWN]]
    if len(entry.checks) > _CHECKS_SHOWN:
        checks.append(f"and {len(entry.checks) - _CHECKS_SHOWN:,} more")
    why = "<br>".join(map(for_markdown, words.reasons(entry.change)))
    change = words.transition(entry.change)
    return _row([_text(words.place(comparison, entry)), "<br>".join(checks), change, why])


def _slowdown(comparison: Comparison, slowdown: Slowdown) -> str:
    time = slowdown.time
    texts = map(_text, [words.place(comparison, slowdown), slowdown.check, time.name])
    return _row([*texts, str(time.old), str(time.new), f"{time.ratio:.2f}"])


def _within(lines: Sequence[str], room: int) -> str:
    shown: list[str] = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            shown.append(f"\n... and {len(lines) - len(shown):,} more, which `--json` lists.")
            break
        shown.append(line)
    return "\n".join(shown)


def _head(columns: Sequence[str]) -> str:
    return f"{_row(columns)}\n{_row('---' for _ in columns)}"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    return for_markdown(words.shortened(text))

"""The table in a terminal."""

from __future__ import annotations

import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from textwrap import wrap

from .._base import for_log, one_line
from .._table import FAULTS, PASSES, STATUSES, ArchGroup, Overview, RollUp
from . import words
from .content import Content
from .nights import box_rows
from .terminal_columns import STAR_MEANING, column_words

_ROWS_SHOWN = 40
_PROBLEMS_SHOWN = 10
_LONGEST_ROW_NAME = 70
_LONGEST_REASON = 200
_ROOM_FOR_NAMES = 240  # of the rows that were left out
_GAP = 2
_SIMULATED = (
    "simulated: the real CUDA builds ran as that card, with no GPU. clear: no obstacle was found; "
    "no kernel ran, so it is not known to work."
)


def print_table(content: Content, *, after_a_run: bool = False) -> None:
    """A run says by itself that no GPU was tested, and why."""
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    # The classic Windows console prints escape codes as they are.
    colour = colour and (os.name != "nt" or "WT_SESSION" in os.environ)
    width = shutil.get_terminal_size((160, 24)).columns
    for overview in content.overviews:
        if overview.was_run:
            print(for_log("\n".join(_section(content, overview, width, colour))), end="\n\n")
    if earlier := ", ".join(table.release for table in content.table.earlier):
        print(
            for_log(
                one_line(f"That is {content.subject}. `gpumatrix report --release` also shows {earlier}.")
            )
        )
    for name, time, state in box_rows(content.table.boxes):
        print(for_log(one_line(f"Box {name}, {time}: {state}")))
    if not (content.tested_a_gpu or after_a_run):
        print(words.NO_GPU)


def _section(content: Content, overview: Overview, width: int, colour: bool) -> Iterator[str]:
    yield _painted(f"Stack {one_line(words.heading(overview))}", "1" if colour else "")
    yield from map(one_line, [*words.version_lines(overview), *words.setback_lines(overview)])
    # An architecture that nobody ran gets a line instead of a column.
    groups = [group for group in overview.groups if group.were_run and any(group.rows)]
    rows, left_out = _rows_to_show(content, overview, groups)
    if any(not column.setback for column in overview.columns if column.runs) or any(
        row and row.status not in ("uninstallable", "untested") for group in groups for row in group.rows
    ):
        yield from _grid(overview, groups, rows[:_ROWS_SHOWN], width, colour)
    if len(rows) > _ROWS_SHOWN:
        yield f"... and {len(rows) - _ROWS_SHOWN:,} more rows, none worse, in support.md. In all:"
        yield from (f"  {words.group_heading(group)}: {words.tally(group)}" for group in groups)
    if left_out:
        lengths = accumulate(len(overview.features[n]) + 2 for n in left_out)
        named = sum(length <= _ROOM_FOR_NAMES for length in lengths) or 1
        names = ", ".join(_shortened(overview.features[n]) for n in left_out[:named])
        more = f" and {len(left_out) - named:,} more" if len(left_out) > named else ""
        yield ""
        yield from wrap(one_line(f"Left out of these runs: {names}{more}"), width, break_on_hyphens=False)
    others: dict[str, list[str]] = {}
    for group in overview.groups:
        if group not in groups and (group.arch != "cpu" or any(group.rows)):
            others.setdefault(words.tally(group), []).append(words.group_heading(group))
    if others and not left_out:
        yield ""
    yield from (f"Not run on {', '.join(names)}: {tally}" for tally, names in others.items())
    if any(row and row.evidence == "simulated" for group in groups for row in group.rows):
        yield from wrap(_SIMULATED, width)
    yield from _untested(groups)
    yield from _problems(content, overview)


def _rows_to_show(
    content: Content, overview: Overview, groups: list[ArchGroup]
) -> tuple[list[int], list[int]]:
    """The rows of the grid, and those that every run left out, which only get a mention."""
    rows = [n for n in range(len(overview.features)) if any(group.rows[n] for group in groups)]
    tried = _features_tried(content, groups)
    left_out = [n for n in rows if overview.features[n] not in tried] if tried else []
    rows = sorted(set(rows).difference(left_out))
    if len(rows) > _ROWS_SHOWN:
        ranks = {
            row: STATUSES.index(row.status) if row else len(STATUSES) for g in groups for row in set(g.rows)
        }
        rows.sort(key=lambda n: min([ranks[group.rows[n]] for group in groups]))
    return rows, left_out


def _features_tried(content: Content, groups: list[ArchGroup]) -> set[str]:
    checks = set()
    for column in (column for group in groups for column in group.columns if column.runs):
        tried = {
            cell for cell in set(column.cells.values()) if any(seen.selected for seen in cell.observations)
        }
        checks |= {check for check, cell in column.cells.items() if cell in tried}
    return set(map(content.table.feature, checks))


def _grid(
    overview: Overview, groups: list[ArchGroup], rows: list[int], width: int, colour: bool
) -> Iterator[str]:
    """Columns that pass the terminal's width go into another block below."""
    columns = [column_words(group, rows) for group in groups]
    second_line = any(column.evidence for column in columns)
    names = [
        "feature",
        *[""] * second_line,
        *(for_log(_shortened(one_line(overview.features[n]))) for n in rows),
    ]
    name_width = max(map(len, names))
    blocks: list[list[list[str]]] = []
    room = 0
    for group, column in zip(groups, columns, strict=True):
        texts = [column.heading, *[column.evidence] * second_line, *column.cells]
        size = max(map(len, texts))
        codes = ["1", *[""] * second_line, *(_colour(group.rows[n]) for n in rows)]
        if size + _GAP > room:
            blocks.append([])
            room = width - name_width - 1
        room -= size + _GAP
        blocks[-1].append(
            [
                _painted(t, code if colour else "") + " " * (size - len(t))
                for t, code in zip(texts, codes, strict=True)
            ]
        )
    for block in blocks:
        yield ""
        for name, *cells in zip(names, *block, strict=True):
            yield (" " * _GAP).join([name.ljust(name_width), *cells]).rstrip()
    if any(column.has_stars for column in columns):
        yield from wrap(STAR_MEANING, width)


def _untested(groups: list[ArchGroup]) -> Iterator[str]:
    reasons: Counter[str] = Counter()
    for column in (
        column for group in groups for column in group.columns if column.runs and not column.setback
    ):
        for cell, count in Counter(column.cells.values()).items():
            if cell.status == "untested" and cell.observations and (cell.applies or not column.target.cc):
                reasons[cell.reason] += count
    for reason, count in reasons.most_common(3):
        yield f"Untested, {count} check{'s' * (count > 1)}: {one_line(reason)[:_LONGEST_REASON]}"


def _problems(content: Content, overview: Overview) -> Iterator[str]:
    problems = (problem for problem in words.problems_of(overview) if problem.finding.evidence != "reported")
    said: set[str] = set()
    for target, checks, finding in islice(problems, _PROBLEMS_SHOWN):
        more = f" and {len(checks) - 1} more" if len(checks) > 1 else ""
        yield one_line(
            f"{finding.status} ({finding.evidence}) on {words.target_name(target)}: {checks[0]}{more}"
        )
        lines = [finding.reason[:_LONGEST_REASON]]
        if finding.known_issue:
            lines.append(f"known issue: {finding.link or finding.known_issue}")
        if explained := content.explanations.of(finding):
            advice = [f"cause ({explained.confidence}): {explained.cause}", f"fix: {explained.fix}"]
            lines += [f"{line.partition(':')[0]}: as above" if line in said else line for line in advice]
            said.update(advice)
        yield from (f"    {one_line(line)}" for line in lines if line)
    if next(problems, None):
        yield "... and more, in support.csv"


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_ROW_NAME else "..." + name[3 - _LONGEST_ROW_NAME :]


def _colour(roll: RollUp | None) -> str:
    if roll is None or roll.status == "untested":
        return "2"
    if roll.status in PASSES:
        return "32" if roll.evidence == "measured" else "36"
    return "31" if roll.status in FAULTS else "33"


def _painted(text: str, code: str) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if code else text

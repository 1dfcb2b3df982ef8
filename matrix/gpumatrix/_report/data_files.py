"""support.csv and support.json. A line is put together from parts that many cells share."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache

from .._base import one_line
from .._table import Cell, Column, History, Overview
from .content import Content
from .details import release_fields, roll_up_fields, run_fields, target_fields, to_json
from .nights import box_fields, history_fields
from .words import versions

FORMAT = 1
_CSV_COLUMNS = (
    *("check", "feature", "arch", "cc", "os", "variant", "stack", "status", "evidence", "emulated_status"),
    *("reason", "known_issue", "cards", "date", "versions", "emulated_reason", "boxes"),
    *("simulated_status", "simulated_reason", "release"),
)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_FORMULA = re.compile(r"""(^|;)(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def csv_chunks(content: Content) -> Iterator[str]:
    table = content.table
    yield ",".join(_CSV_COLUMNS) + "\n"
    field, promised = cache(_csv_field), table.promised_targets
    starts = {check: f"{field(check)},{field(table.feature(check))}," for check in table.checks}
    for column in table.columns.values():
        place = ",".join(map(field, [*target_fields(column.target).values(), column.stack.name]))
        for own, cells in _by_release(column):
            stack, release = versions(own.stack), field(own.release)
            ends = {
                cell: f"{place},{','.join(map(field, _csv_values(cell, stack)))},{release}\n"
                for cell in (set(cells.values()) if column.target in promised else _known(cells))
            }
            yield _lines(cells, starts, ends)


def json_chunks(content: Content) -> Iterator[str]:
    table = content.table
    yield f'{{"$schema":"support.schema.json","format":{FORMAT},"title":{to_json(content.title)},\n'
    yield f'"project":{to_json(table.project)},"release":{to_json(table.release)},\n'
    yield from _json_list("runs", (to_json(run_fields(run)) for run in table.cited_runs))
    yield from _json_list("boxes", (to_json(box_fields(*entry)) for entry in table.boxes.items()))
    yield from _json_list("history", _json_histories(content))
    yield from _json_list("columns", (_json_column(column) for column in table.columns.values()))
    yield from _json_list("overview", (group for o in content.overviews for group in _json_groups(o)))
    yield from _json_list("releases", (to_json(release_fields(row)) for row in content.kernels))
    attempts = (attempt for row in content.toolkits for attempt in row.attempts.values())
    yield from _json_list("toolkits", (to_json(vars(attempt)) for attempt in attempts))
    details: dict[str, int] = {}
    yield from _json_list("cells", _json_cells(content, details))
    yield from _json_list("details", iter(details), last=True)


def _by_release(column: Column) -> list[tuple[Column, Mapping[str, Cell]]]:
    """The cells that are shown, with the column that they come from. No check is there twice."""
    if not column.earlier:
        return [(column, column.cells)]
    own = {check: cell for check, cell in column.cells.items() if check not in column.earlier_cells}
    return [(column, own), (column.earlier, column.earlier_cells)]


def _known(cells: Mapping[str, Cell]) -> list[Cell]:
    return [cell for cell in dict.fromkeys(cells.values()) if not cell.is_blank]


def _lines(cells: Mapping[str, Cell], starts: dict[str, str], ends: dict[Cell, str]) -> str:
    if not ends:
        return ""
    return "".join([starts[check] + ends[cell] for check, cell in cells.items() if cell in ends])


def _csv_field(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    safe = _FORMULA.sub(r"\1'", one_line(text))
    return '"' + safe.replace('"', '""') + '"' if re.search('[",;]', safe) else safe


def _csv_values(cell: Cell, stack: str) -> tuple[str, ...]:
    headline = cell.headline
    issue = next((f.link or f.known_issue for f in cell.findings.values() if f.known_issue), "")
    cards = headline.cards if headline else ()
    date = max((card.observations[-1].run.started[:10] for card in cards), default="")
    names = ", ".join(dict.fromkeys(card.name for card in cards))
    boxes = ", ".join(sorted({card.box for card in cards if card.box}))
    statuses = cell.status, cell.evidence or "", cell.emulated_status or ""
    simulated = cell.status_by("simulated") or "", cell.reason_by("simulated")
    return *statuses, cell.reason, issue, names, date, stack, cell.reason_by("emulated"), boxes, *simulated


def _json_list(name: str, entries: Iterator[str], *, last: bool = False) -> Iterator[str]:
    """One entry a line, so that a committed table changes by lines."""
    yield f'"{name}":['
    for position, entry in enumerate(entries):
        yield ",\n" if position else "\n"
        yield entry
    yield "\n]}\n" if last else "\n],\n"


def _json_column(column: Column) -> str:
    stack = column.stack
    fields = {
        "stack": stack.name,
        **target_fields(column.target),
        "python": stack.python,
        "packages": {name: vars(stack.packages[name]) for name in sorted(stack.packages)},
        "runs": [run.id for run in column.cited_runs],
        "setback": column.setback and vars(column.setback),
    }
    return to_json(fields)


def _json_groups(overview: Overview) -> Iterator[str]:
    names = [to_json(feature) + ":" for feature in overview.features]
    for group in overview.groups:
        were_run = [str(target.cc) for target in group.were_run if target.cc]
        place = {"stack": overview.label, "os": overview.os, "arch": group.arch, "variant": group.variant}
        encoded = {row: to_json(roll_up_fields(row)) for row in set(group.rows) if row}
        rows = ",".join([name + encoded[row] for name, row in zip(names, group.rows, strict=True) if row])
        yield f'{to_json({**place, "capabilities_run": were_run})[:-1]},"features":{{{rows}}}}}'


def _json_histories(content: Content) -> Iterator[str]:
    for column, by_check in content.histories.items():
        alike: dict[History, list[str]] = {}
        for check, history in by_check.items():
            alike.setdefault(history, []).append(check)
        place = {"stack": column.stack.name, **target_fields(column.target)}
        for history, checks in alike.items():
            yield to_json({**place, "checks": checks, "periods": history_fields(history)})


def _json_cells(content: Content, details: dict[str, int]) -> Iterator[str]:
    """Fills `details` with those that the cells point to."""
    table = content.table
    starts = {c: to_json({"check": c, "feature": table.feature(c)})[:-1] + "," for c in table.checks}
    text = cache(to_json)
    for column, cells in (part for each in table.columns.values() for part in _by_release(each)):
        release = {"release": column.release} if column.release else {}
        place = to_json({**target_fields(column.target), "stack": column.stack.name, **release})[1:-1]
        ends = {
            cell: f'{place},"status":"{cell.status}","evidence":{text(cell.evidence)},'
            f'"emulated_status":{text(cell.emulated_status)},"reason":{text(cell.reason)},'
            f'"simulated_status":{text(cell.status_by("simulated"))},'
            f'"detail":{details.setdefault(content.details[cell], len(details))}}},\n'
            for cell in _known(cells)
        }
        if ends:
            yield _lines(cells, starts, ends).removesuffix(",\n")

"""A compact table between two comments in a README."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_gpumatrix._core import Capability

from .._base import UserError, for_markdown, read_text, replace_file, text_encoding
from .._table import FAULTS, ArchGroup, Overview, RollUp, Status
from . import words
from .content import Content
from .markdown import table

START, END = "<!-- gpumatrix:start -->", "<!-- gpumatrix:end -->"
_COMMENT = r"(?im)(?:^|(?<=\ufeff))[ \t]*<!--[ \t]*gpumatrix:[ \t]*{}[ \t]*-->(?=[ \t]*\r?$)"
_SIZE_LIMIT = 8 * 2**20
_ROWS_SHOWN = 30
_SPACE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Readme:
    """Everything outside the comments is kept byte for byte."""

    path: Path
    encoding: str
    before: str
    after: str

    @classmethod
    def read(cls, path: Path) -> Readme:
        read_text(path, limit=_SIZE_LIMIT)  # refuses what is missing, too large or no text
        data = path.read_bytes()
        encoding = text_encoding(data).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):  # these would drop the byte order mark and write their own
            encoding += "-le" if data.startswith(b"\xff") else "-be"
        elif not encoding.startswith("utf"):  # a guessed code page, whose bytes this keeps as they are
            encoding = "latin-1"
        text = data.decode(encoding)
        starts, ends = (list(re.finditer(_COMMENT.format(name), text)) for name in ("start", "end"))
        if len(starts) != 1 or len(ends) != 1 or ends[0].start() < starts[0].end():
            raise UserError(f"{path}: needs one line {START} and, below it, one line {END}")
        return cls(path, encoding, text[: starts[0].end()], text[ends[0].start() :])

    def refresh(self, content: Content) -> None:
        newline = "\r\n" if "\r\n" in self.before + self.after else "\n"
        middle = f"\n{''.join(_summary(content))}".replace("\n", newline)
        if self.encoding == "latin-1":  # some older encoding: only ASCII is sure to mean the same in it
            middle = middle.encode("ascii", "xmlcharrefreplace").decode()
        replace_file(self.path.resolve(), (self.before + middle + self.after).encode(self.encoding))


def _summary(content: Content) -> Iterator[str]:
    best, were_run = content.best_overview, [overview for overview in content.overviews if overview.was_run]
    if not content.tested_a_gpu:
        yield f"**{words.NO_GPU}**\n\n"
    if best is None:
        return
    places = {(g.arch, g.variant) for overview in were_run for g in overview.groups if g.were_run}
    shown = [group for group in best.groups if (group.arch, group.variant) in places]
    versions = "; ".join(words.version_lines(best))
    yield f"Stack **{for_markdown(words.heading(best))}** ({for_markdown(versions)}):\n\n"
    rows = [
        [for_markdown(feature), *(_cell(group.rows[number], group) for group in shown)]
        for number, feature in enumerate(best.features[:_ROWS_SHOWN])
        if any(group.rows[number] for group in shown)
    ]
    yield table(["Feature", *map(words.group_heading, shown)], rows)
    if len(best.features) > _ROWS_SHOWN:
        yield f"And {len(best.features) - _ROWS_SHOWN} more rows.\n\n"
    if len(were_run) > 1:
        yield "How many features work in each stack:\n\n"
        yield _stacks(were_run)
    statuses = ", ".join(f"{symbol} {status}" for status, symbol in words.SYMBOLS.items())
    yield f"{statuses}. **M**: measured on that hardware. E: emulated on a newer GPU, which proves the code "
    yield "path and not the silicon. I: inspected in the wheel. R: reported. Blank: no check applies."
    others = [group.arch for group in best.groups if group not in shown and not group.variant]
    yield f" Not run: {', '.join(others)}.\n" if others else "\n"


def _stacks(overviews: list[Overview]) -> str:
    run_on: dict[tuple[str, str], set[Capability | None]] = {}
    for group in (group for overview in overviews for group in overview.groups):
        run_on.setdefault((group.arch, group.variant), set()).update(target.cc for target in group.were_run)
    named = {place: ", ".join(map(str, sorted(filter(None, ccs)))) for place, ccs in run_on.items() if ccs}
    rows = []
    for overview in overviews[:_ROWS_SHOWN]:
        groups = {(group.arch, group.variant): group for group in overview.groups}
        cells = [_stack_cell(groups[place], named[place]) if place in groups else "" for place in named]
        rows.append([for_markdown(words.heading(overview)), *cells])
    headings = (" ".join(filter(None, [arch, ccs, variant])) for (arch, variant), ccs in named.items())
    return table(["Stack", *headings], rows)


def _stack_cell(group: ArchGroup, in_heading: str) -> str:
    """A stack that ran on fewer capabilities than the heading has names its own."""
    own = words.capabilities(group.were_run)
    return f"{own}: {_score(group)}" if own and own != in_heading else _score(group)


def _cell(roll: RollUp | None, group: ArchGroup) -> str:
    parts = []
    for mark in words.marks(roll, group.were_run) if roll else ():
        text = _with_evidence(words.SYMBOLS[mark.status], mark.evidence)
        text += f" ({words.SYMBOLS[mark.emulated]}{_SPACE}E)" if mark.emulated else ""
        parts.append(f"{mark.capabilities}: {text}" if mark.capabilities else text)
    return "; ".join(parts)


def _score(group: ArchGroup) -> str:
    """`18/22 E, 2 ✗ E`; where none works or fails, the commonest status. The profile's results follow."""
    rows = [row for row in group.rows if row]
    counts = Counter((row.status, row.evidence) for row in rows if row.status in (*FAULTS, "works"))
    parts = [
        _with_evidence(f"{n}/{len(rows)}" if status == "works" else _counted(n, status), evidence)
        for (status, evidence), n in sorted(
            counts.items(), key=lambda entry: (entry[0][0] != "works", entry[0])
        )
    ]
    known = Counter((row.status, row.evidence) for row in rows if row.evidence)
    if known and not parts:
        (status, evidence), n = known.most_common(1)[0]
        parts = [_with_evidence(words.SYMBOLS[status] if n == len(rows) else _counted(n, status), evidence)]
    elif rows and not parts:
        parts = [words.SYMBOLS["untested"]]
    aside = words.emulated_counts(rows)
    emulated = ", ".join(_with_evidence(_counted(n, status), "emulated") for status, n in aside.items())
    return ", ".join(parts) + (f" ({emulated})" if emulated else "")


def _counted(count: int, status: Status) -> str:
    return f"{count}{_SPACE}{words.SYMBOLS[status]}"


def _with_evidence(text: str, evidence: str | None) -> str:
    marked = f"{text}{_SPACE}{evidence[0].upper()}" if evidence else text
    return f"**{marked}**" if evidence == "measured" else marked

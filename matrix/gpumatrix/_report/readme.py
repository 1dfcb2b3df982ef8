"""A compact table between two comments in a README."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_gpumatrix._core import Capability

from .._base import UserError, for_markdown, read_bytes, replace_file, text_encoding
from .._table import ArchGroup, CardTable, Overview
from . import words
from .content import Content
from .markdown import card_chunks, table
from .outlook_table import outlook_table

START, END = "<!-- gpumatrix:start -->", "<!-- gpumatrix:end -->"
_COMMENT = r"(?im)(?:^|(?<=\ufeff))[ \t]*<!--[ \t]*gpumatrix:[ \t]*{}[ \t]*-->(?=[ \t]*\r?$)"
_SIZE_LIMIT = 8 * 2**20
_ROWS_SHOWN = 30


@dataclass(frozen=True)
class Readme:
    """Everything outside the comments is kept byte for byte."""

    path: Path
    encoding: str
    before: str
    after: str

    @classmethod
    def read(cls, path: Path) -> Readme:
        data = read_bytes(path, _SIZE_LIMIT)
        encoding = text_encoding(data, path).lower().removesuffix("-sig").replace("ascii", "utf-8")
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
    if not content.tested_a_gpu:
        yield f"**{words.NO_GPU}**\n\n"
    if by_card := "".join(outlook_table(content)):
        yield by_card
    elif content.by_card and not content.is_built_in:
        yield from _own_results(content, content.by_card)
    elif content.best_overview:
        yield from _results(content.best_overview, [each for each in content.overviews if each.was_run])


def _own_results(content: Content, cards: CardTable) -> Iterator[str]:
    yield from card_chunks(content, _ROWS_SHOWN)
    were_run = [overview for overview in content.overviews if overview.was_run]
    on_cards = (
        row for each in were_run for group in each.groups if group.arch != "cpu" for row in group.rows
    )
    if len({each.label for each in were_run}) > 1 and any(row and row.status == "works" for row in on_cards):
        yield f"How many features work in each stack:\n\n{_stacks(were_run)}"
    rows = {row for own in cards.columns for row in own.rows if row}
    rows.update([row.aside[1] for row in rows if row.aside])
    used = {row.evidence for row in rows} | {"clear" for row in rows if row.status == "clear"}
    meanings = {**words.STATUS_MEANINGS, **words.EVIDENCE_MEANINGS}
    yield " ".join(f"*{word}*: {meaning}." for word, meaning in meanings.items() if word in used) + "\n"


def _results(best: Overview, were_run: list[Overview]) -> Iterator[str]:
    """For records of the built-in suite that give no card an outlook."""
    places = {(g.arch, g.variant) for overview in were_run for g in overview.groups if g.were_run}
    shown = [group for group in best.groups if (group.arch, group.variant) in places]
    versions = "; ".join(words.version_lines(best))
    yield f"Stack **{for_markdown(words.heading(best))}** ({for_markdown(versions)}):\n\n"
    rows = [
        [for_markdown(feature), *(words.roll_up_words(group.rows[number], group.were_run) for group in shown)]
        for number, feature in enumerate(best.features[:_ROWS_SHOWN])
        if any(group.rows[number] for group in shown)
    ]
    yield table(["Feature", *map(words.group_heading, shown)], rows)
    if len(best.features) > _ROWS_SHOWN:
        yield f"And {len(best.features) - _ROWS_SHOWN} more rows.\n\n"
    if len(were_run) > 1:
        yield "How many features work in each stack:\n\n"
        yield _stacks(were_run)
    yield " ".join(f"*{kind}*: {meaning}." for kind, meaning in words.EVIDENCE_MEANINGS.items())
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
    own, score = words.capabilities(group.were_run), words.score(group) if any(group.rows) else "n/a"
    return f"{own}: {score}" if own and own != in_heading else score

"""support.md."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, islice
from urllib.parse import quote

from pytest_gpumatrix._core import Capability

from .._base import for_markdown
from .._table import KernelRow, Overview, ToolkitRow
from . import card_words, words
from .content import Content
from .nights import box_rows

_PROBLEMS_SHOWN = 100
_CHECKS_NAMED = 5
_ROWS_BY_CARD = 200


def markdown_chunks(content: Content) -> Iterator[str]:
    yield f"# {for_markdown(content.title)}\n\n"
    if not content.tested_a_gpu:
        yield f"**{words.NO_GPU}**\n\n"
    yield from card_chunks(content, _ROWS_BY_CARD)
    yield (
        "A cell shows the worst of a feature's checks, how many of them share that status, and the weakest "
        "evidence. A heading names the compute capabilities that were run; a cell speaks for no other, "
        "unless it names them. n/a: no check applies there.\n\n"
    )
    for title, meanings in (("Status", words.STATUS_MEANINGS), ("Evidence", words.EVIDENCE_MEANINGS)):
        yield table([title, "Meaning"], meanings.items())
    if boxes := box_rows(content.table.boxes):
        yield table(["Box", "Last report", "State"], (map(for_markdown, row) for row in boxes))
    escape = cache(for_markdown)
    for overview in content.overviews:
        rows = (row for group in overview.groups for row in group.rows if row)
        if overview.was_run or any(row.aside or (content.is_built_in and row.evidence) for row in rows):
            yield f"## {for_markdown(words.heading(overview))}\n\n"
            yield from (f"{for_markdown(line)}\n\n" for line in _notes(overview))
            columns = []
            for group in overview.groups:
                were_run = group.were_run
                cells = {row: words.roll_up_words(row, were_run) for row in set(group.rows)}
                columns.append(map(cells.__getitem__, group.rows))
            headings = ["Feature", *(escape(words.group_heading(group)) for group in overview.groups)]
            yield table(headings, zip(map(escape, overview.features), *columns, strict=True))
            yield from _problems(content, overview)
    yield from _releases(content.kernels)
    yield from _toolkits(content.toolkits)


def card_chunks(content: Content, most_rows: int) -> Iterator[str]:
    cards = content.by_card
    if cards is None:
        return
    yield f"{for_markdown(card_words.lead(content))}\n\n"
    shown = card_words.rows_to_show(cards, most_rows)
    headings = [for_markdown(card_words.heading(own)) for own in cards.columns]
    cell = cache(
        lambda row: for_markdown(words.roll_up_words(row)) if row and row.aside else words.roll_up_words(row)
    )
    rows = ([for_markdown(cards.features[n]), *(cell(own.rows[n]) for own in cards.columns)] for n in shown)
    yield table(["Feature", *headings], rows)
    if len(shown) < len(cards.features):
        yield f"And {len(cards.features) - len(shown):,} more rows, none worse.\n\n"
    for heading, own in zip(headings, cards.columns, strict=True):
        yield f"- **{heading}**: {for_markdown(card_words.verdict(own))}. "
        yield f"{for_markdown(card_words.basis(own, cards))}\n"
    shared = card_words.shared_versions(cards)
    yield f"\n{for_markdown(shared)}\n\n" if shared else "\n"


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    """The cells are already Markdown."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join([f"| {' | '.join(cells)} |\n" for cells in lines]) + "\n"


def _notes(overview: Overview) -> list[str]:
    earlier = any(column.earlier for column in overview.columns)
    never = (
        [] if overview.was_run else [f"Nobody has run this stack on this OS{' with this release' * earlier}."]
    )
    return [*never, *words.version_lines(overview), *words.setback_lines(overview)]


def _problems(content: Content, overview: Overview) -> Iterator[str]:
    problems = words.problems_of(overview)
    lines = []
    for target, checks, finding in islice(problems, _PROBLEMS_SHOWN):
        more = f" and {len(checks) - _CHECKS_NAMED} more" if len(checks) > _CHECKS_NAMED else ""
        place = f"{words.target_name(target)}: {', '.join(checks[:_CHECKS_NAMED])}{more}"
        line = f"- **{finding.status}** ({finding.evidence}) on {for_markdown(place)}"
        line += f": {for_markdown(finding.reason)}"
        if finding.link:
            line += f" ([known issue]({quote(finding.link, safe=':/?#&=%+~,;@')}))"
        elif finding.known_issue:
            line += f" (known issue: {for_markdown(finding.known_issue)})"
        if explained := content.explanations.of(finding):
            line += f"\n  - Cause ({explained.confidence}): {for_markdown(explained.cause)}"
            line += f"\n  - Fix: {for_markdown(explained.fix)}"
        lines.append(line + "\n")
    if next(problems, None):
        lines.append("- The rest is in support.csv.\n")
    if lines:
        yield "".join(lines) + "\n"


def _releases(kernels: Sequence[KernelRow]) -> Iterator[str]:
    if kernels:
        yield "## Kernels in each release\n\n"
        yield (
            "Inspected: read from the wheels, or, with an asterisk, taken from published build settings. "
            "Kernels do not prove that a release works. jit: the driver compiles them at load time. partly: "
            "only some kernels. some: only in the libraries for some CUDA releases.\n\n"
        )
    by_package = sorted(kernels, key=lambda row: (row.build.package, row.build.os))
    for (package, os), entries in groupby(by_package, lambda row: (row.build.package, row.build.os)):
        rows = list(entries)
        capabilities = sorted({cc for row in rows for cc in row.runs})
        yield f"### {package} on {words.os_name(os)}\n\n"
        headings = ["Release", "Build", *(f"{cc.arch} {cc}" for cc in capabilities), "Dropped", "Added"]
        yield table(headings, (_release_cells(row, capabilities) for row in reversed(rows)))


def _release_cells(row: KernelRow, capabilities: list[Capability]) -> list[str]:
    verdicts = ("some" if cc in row.only_with else row.runs.get(cc, "") for cc in capabilities)
    return [
        row.build.version,
        words.build_name(row.build) + ("" if row.build.scanned else "\\*"),
        *("yes" if verdict == "native" else verdict for verdict in verdicts),
        *(", ".join(map(str, changed)) for changed in (row.dropped, row.added)),
    ]


def _toolkits(rows: Sequence[ToolkitRow]) -> Iterator[str]:
    if not rows:
        return
    yield "## Toolkits\n\nWhether a compiler builds for a capability. Nothing was run on a GPU.\n\n"
    capabilities = sorted({cc for row in rows for cc in row.attempts})
    lines = []
    for row in rows:
        answers = {cc: "yes" if attempt.accepted else "no" for cc, attempt in row.attempts.items()}
        lines.append(
            [for_markdown(f"{row.compiler} {row.toolkit}"), *(answers.get(cc, "") for cc in capabilities)]
        )
    yield table(["Compiler", *(f"{cc.arch} {cc}" for cc in capabilities)], lines)

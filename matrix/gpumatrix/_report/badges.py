"""SVG badges: one for each stack, OS that it was run on, and architecture."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape

from .._base import one_line
from .._table import FAULTS, ArchGroup, Overview
from . import words
from .content import SIGNATURE, Content

_LETTER_WIDTH, _PADDING = 6.6, 12


def badge_files(content: Content) -> Iterator[tuple[str, Iterable[str]]]:
    for overview in content.overviews:
        for group in overview.groups if overview.was_run else ():
            label = f"{overview.label[:40]}: {words.group_heading(group)} {words.os_name(overview.os)[:20]}"
            yield badge_path(overview, group), [_svg(one_line(label), words.score(group), _colour(group))]


def badge_path(overview: Overview, group: ArchGroup) -> str:
    parts = [_slug(overview.label), _slug(overview.os), group.arch, group.variant]
    return f"badges/{'-'.join(filter(None, parts))}.svg"


def _slug(text: str) -> str:
    """A part of a file name. Two texts never get the same, even where the disk ignores letter case."""
    slug = re.sub(r"[^a-z0-9._-]+", "-", text.lower()).strip(".-")[:40]
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
    return slug if slug and slug == text else f"{slug}_{digest}"


def _colour(group: ArchGroup) -> str:
    """Green is kept for what was measured, where nothing failed and nothing is left to test."""
    rows = [row for row in group.rows if row]
    statuses = Counter(status for row in rows for status in row.counts)
    if statuses.keys() & {*FAULTS, "uninstallable"}:
        return "#c62828"
    evidence = {row.evidence for row in rows if row.status == "works"}
    if not evidence or "untested" in statuses:
        return "#6a737d"
    return "#1a7f37" if evidence == {"measured"} else "#0b62c4"


def _svg(label: str, message: str, colour: str) -> str:
    left, right = (round(len(text) * _LETTER_WIDTH) + _PADDING for text in (label, message))
    label = escape(re.sub("[\ufffe\uffff]", "", label))  # XML has no place for these two
    return f"""<!-- {SIGNATURE} -->
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">
<title>{label}: {message}</title>
<rect width="{left + right}" height="20" rx="3" fill="{colour}"/>
<path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#3d444d"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="6" y="14" textLength="{left - _PADDING}">{label}</text>
<text x="{left + 6}" y="14" textLength="{right - _PADDING}">{message}</text>
</g>
</svg>
"""

"""Reads what uv says when it fails."""

from __future__ import annotations

import re

from ..index import shown

OUT_OF_REACH = (
    r"error sending request|dns error|Failed to fetch|Request failed after|Connection (?:refused|reset)"
    r"|network was disabled|Network connectivity is disabled|network timeout|operation timed out"
    r"|HTTP status (?:server|client) error|invalid peer certificate|authentication credentials"
    r"|Could not resolve host|Network is unreachable|Temporary failure in name resolution"
    r"|Failed to download(?! and build)"
)
_ERROR_LINE = re.compile(r"[\w.]*(?:Error|Exception)\b|error:|fatal:|cause:|Fatal Python error")


def gist(output: str) -> str:
    """The part of an installer's or Python's output that says what went wrong, on one line."""
    if because := re.search(r"(?s)Because .*?(?=\n\s*\n|\Z)", output):
        return " ".join(because[0].split())[:400]
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = list(filter(_ERROR_LINE.match, lines))
    return (errors or lines or [""])[-1][:400]


def without_logins(text: str) -> str:
    return re.sub(r"\b[a-z+]+://[^\s`'\"]+", lambda url: shown(url[0]), text)

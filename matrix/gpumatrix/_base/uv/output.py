"""Reads what uv says when it fails."""

from __future__ import annotations

import re

from ..index import shown

_ERROR_LINE = re.compile(r"[\w.]*(?:Error|Exception)\b|error:|fatal:|cause:|Fatal Python error")


def gist(output: str) -> str:
    """The part of an installer's or Python's output that says what went wrong, on one line."""
    if because := re.search(r"(?s)Because .*?(?=\n\s*\n|\Z)", output):
        return " ".join(because[0].split())[:400]
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = list(filter(_ERROR_LINE.match, lines))
    if errors and errors[-1].startswith("cause:") and (first := re.search(r"(?m)^error: (.*`.*)", output)):
        return f"{first[1]}:{errors[-1].removeprefix('cause:')}"[:400]  # only the first names the package
    return (errors or lines or [""])[-1][:400]


def without_logins(text: str) -> str:
    return re.sub(r"\b[a-z+]+://[^\s`'\"]+", lambda url: shown(url[0]), text)

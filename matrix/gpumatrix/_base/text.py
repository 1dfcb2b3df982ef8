"""Keeps other people's text as text, wherever it is shown."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])")


def for_terminal(text: str) -> str:
    """Spells out the control characters that would steer a terminal. Newlines and tabs stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def for_log(text: str) -> str:
    """For whole lines that start with other people's text, which GitHub Actions would take for commands."""
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1\\::", text).replace("##[", "##\\[")


def one_line(text: str) -> str:
    return for_terminal(" ".join(text.split()))


def for_markdown(text: str) -> str:
    """Inline text, safe in a table cell."""
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    # The entity keeps `@name` from notifying anybody in a pull request.
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "&#64;")


def shell_line(words: Sequence[str], *, windows: bool = os.name == "nt") -> str:
    """A command that can be pasted into a shell."""
    if not windows:
        return shlex.join(words)
    # list2cmdline leaves `torch>=2` bare, which cmd and PowerShell read as a redirection.
    quoted = (subprocess.list2cmdline([word]) for word in words)
    return " ".join(f'"{w}"' if w[0] != '"' and re.search(r"[<>|&^;,()\[\]]", w) else w for w in quoted)

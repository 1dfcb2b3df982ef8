"""Hints for misspelt words."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def unknown(what: str, word: object, choices: Iterable[str]) -> str:
    """`unknown feature 'bf61'; did you mean 'bf16'?`, or the whole list where nothing is near."""
    known = list(choices)
    near = difflib.get_close_matches(str(word).lower(), known, n=1, cutoff=0.5)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(known)}"
    return f"unknown {what} {word!r}; {hint}"

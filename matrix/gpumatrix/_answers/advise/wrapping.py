"""Indented lines for the terminal."""

from __future__ import annotations

import textwrap


def wrapped(text: str) -> str:
    return textwrap.fill(
        text,
        100,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )

"""NVIDIA's error codes. Programs print one by its name, its message or only its number."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from .phrases import Block

_TABLE = Path(__file__).parent / "data" / "error_codes.json"
_FAILED = r"(?:err(?:or)?(?:_t)?|fail(?:ed|ure)|returned|result|status|success(?= \(\d{1,4} vs))"
_LINKS = rf"(?:{_FAILED}|with|code|number|no\.|[ \t:=(\[#]){{0,12}}"
#: A number counts only after the library's name, or that of one of its functions, and a word of failure.
_NUMBERED = re.compile(
    r"(?P<library>cublas|cudnn|cusolver|cusparse|curand|nvml|cuda|cu(?=init|module|ctx|result|launch|mem))"
    rf"\w{{0,30}}?(?:\(0?\))?(?: (?:runtime|driver|api|library|call|initialization|init)){{0,3}}[ :_]{{0,2}}"
    rf"{_FAILED}(?: at \S{{1,200}} code)?{_LINKS}(?P<number>\d{{1,4}})"
    r"(?![\w%/-]|[.:,]\d| (?:[kmg]i?b|bytes|gpus?|devices?|errors?)\b)"
)


def spellings_of(code: str) -> dict[str, str]:
    """Its phrases, each with its source. `code` is the first of them."""
    return next(
        dict.fromkeys(spellings, library["source"])
        for library in _libraries().values()
        for spellings in library["codes"].values()
        if spellings[0] == code
    )


def numbered_in(block: Block) -> dict[str, tuple[int, int]]:
    """The codes that are given by number, each with the span of its first mention."""
    spans: dict[str, tuple[int, int]] = {}
    for found in _NUMBERED.finditer(block.lowered):
        library = _libraries().get(found["library"], _libraries()["cuda"])
        if spellings := library["codes"].get(found["number"]):
            spans.setdefault(spellings[0], found.span())
    return spans


@cache
def _libraries() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(_TABLE.read_text(encoding="utf-8"))
    return table

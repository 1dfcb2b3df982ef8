"""Finds the messages of a log that may refuse something, and tries each shape on them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..phrases import Block, Excerpt
from .absences import of_a_file, of_a_gpu, of_a_package, of_a_part, of_cuda_support
from .hardware import of_a_type, of_memory, of_the_card
from .names import of_a_failed_import, of_a_name
from .refusal import Refusal
from .sources import of_a_header
from .versions import of_a_format, of_a_mismatch, of_a_version

#: Every refusal holds one of these. Only the messages around them are read.
_KEYWORDS = (
    *("requir", "need", "support", "compatib", "minimum", "least", "must", "only", "sufficient"),
    *("too old", "too new", "compiled", "buil", "upgrade", "available", "please", "newer", "later"),
    *("higher", "above", "found", "find", "load", "locat", "missing", "install", "defined", "enough"),
    *("outdated", "implemented", "backend", "memory", "open", "no such", "cannot", "named", "attribute"),
    *("argument", "match", "declared", "member", "conver", "downgrade", "enable", "vram", "detect", "path"),
    *("able to", "recognized", "not set", "invoke", "configured", "importerror", "unknown", "invalid"),
    *("removed", "exist", "visible", "smem", "on cpu", "entry point", "to import", "exhausted"),
    *("capabilit", "older", "update", "template", "incomplete", "alloc", "exceed", "not name"),
    *("cuda oom", "gpu oom", "fit in", "out of date", "fit on"),
)
#: Bounds the time for a block that is full of them. An error stands near the end.
_MOST_PLACES = 1500
#: Source under a frame holds messages that were never raised, and installers list needs that are met.
_NO_REFUSAL = re.compile(
    r"(?:raise|assert|if|warnings\.warn|logger\.\w+|f?[\"'#])[ (\"']"
    r"|collecting |requires-|requirement already"
)


def refusals_in(block: Block) -> Iterator[tuple[Refusal, Excerpt]]:
    places = sorted(place for keyword in _KEYWORDS for place in block.places_of(keyword))
    end = 0
    for place in places[-_MOST_PLACES:]:
        if place < end:
            continue
        start, end = block.message_at(place)
        lines = [" ".join(line.strip(" \t│|").split()) for line in block.text[start:end].lower().split("\n")]
        if _NO_REFUSAL.match(lines[0]):
            continue
        if refusal := _read([joint.join(lines) for joint in ("", " ")[-len(lines) :]]):
            yield refusal, block.excerpt(start, end)


def _read(messages: list[str]) -> Refusal | None:
    """`messages` holds the lines as if wrapped anywhere, and between words. The narrowest shape counts."""
    for shape in (of_a_file, of_a_header, of_a_name, of_memory, of_cuda_support, of_a_format):
        if refusal := next(filter(None, map(shape, messages)), None):
            return refusal
    for shape in (
        _of_a_need,
        of_a_package,
        of_a_gpu,
        of_a_part,
        of_a_type,
        of_a_mismatch,
        of_a_failed_import,
    ):
        if refusal := next(filter(None, map(shape, reversed(messages))), None):
            return refusal
    return None


def _of_a_need(message: str) -> Refusal | None:
    """What is needed first counts: "CUDA 12.8 is required for sm_120" refuses the toolkit."""
    found = filter(None, (of_the_card(message), of_a_version(message)))
    return min(found, key=lambda refusal: refusal.place, default=None)

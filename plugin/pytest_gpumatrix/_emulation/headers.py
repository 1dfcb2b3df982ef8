"""The C headers that the build writes, so that no rule or layout is spelled out in both languages."""

from __future__ import annotations

from .._core import Capability
from .layout import c_header

_MAJORS, _MINORS = range(26), range(10)  # a cubin keeps its capability in one byte


def generated_headers() -> dict[str, str]:
    return {"layout.h": c_header(), "cubin_targets.h": _cubin_targets()}


def _cubin_targets() -> str:
    """For each capability, a bit for each minor of the same major whose cubins it runs."""
    cards = [Capability(major, minor) for major in _MAJORS for minor in _MINORS]
    masks = [
        sum(card.runs_cubins_of(Capability(card.major, minor)) << minor for minor in range(card.minor + 1))
        for card in cards
    ]
    return f"static const uint16_t cubin_targets[] = {{{', '.join(map(str, masks))}}};\n"

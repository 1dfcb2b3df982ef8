"""The page's data for its first screen: cards, stacks, and what to install."""

from __future__ import annotations

from functools import cache
from typing import Any

from pytest_gpumatrix._core import CAPABILITIES, TYPICAL, Capability
from pytest_gpumatrix._core.facts import OSES, name_table

from ..._answers.advise import recommend
from ..._table import Target
from .. import words
from ..content import Content
from ..details import to_json


def index_part(content: Content) -> str:
    table, best = content.table, content.best_overview
    capabilities = sorted({*CAPABILITIES, *(target.cc for target in table.targets if target.cc)})
    oses = sorted({target.os for target in table.targets})
    return to_json(
        {
            "stacks": table.labels,
            "oses": {os: words.os_name(os) for os in oses},
            "first": best and {"stack": best.label, "os": best.os},
            "cardNames": name_table(),
            "archOf": {str(cc): cc.arch for cc in capabilities},
            "typical": {arch: str(cc) for arch, cc in TYPICAL.items()},
            "bestStack": _best_stacks(content),
            "install": {
                f"{target.cc} {target.os}": _install(target.cc, target.os)
                for target in table.targets
                if target.cc and not target.variant
            },
            "symbols": words.SYMBOLS,
            "meanings": {**words.STATUS_MEANINGS, **words.EVIDENCE_MEANINGS},
        }
    )


def _best_stacks(content: Content) -> dict[str, str]:
    """For each capability and OS, the stack on which most is measured to work, or else emulated.

    Where nothing ran, the one that leaves most to find out, so that a narrow stack does not win by default.
    """
    best: dict[Target, tuple[tuple[int, ...], str]] = {}
    for overview in content.overviews:
        for group in overview.groups:
            for column, rows in zip(group.columns, group.column_rows, strict=True):
                works = [row.evidence for row in rows if row and row.status == "works"]
                against = sum(1 for row in rows if row and row.status not in ("works", "untested"))
                emulated = sum(1 for row in rows if row and row.emulated == "works")
                still_open = sum(1 for row in rows if row and row.status == "untested")
                is_first = overview is content.best_overview
                rank = (works.count("measured"), len(works), emulated, is_first, still_open, -against)
                if column.target not in best or rank > best[column.target][0]:
                    best[column.target] = (rank, overview.label)
    return {f"{t.cc} {t.os}": label for t, (_, label) in best.items() if t.cc and not t.variant}


@cache
def _install(cc: Capability, os: str) -> dict[str, Any] | None:
    if os == "macos" or os not in OSES:
        return None
    advice = recommend(cc, os)
    limits = [[", ".join(limit.features), limit.why, limit.instead] for limit in advice.limits]
    return {
        "line": advice.install,
        "problem": advice.problem,
        # A note's hint at a flag of `gpumatrix advise` means nothing on a page.
        "notes": [note.partition("; --")[0].rstrip(".") + "." for note in advice.notes],
        "evidence": advice.evidence,
        "limits": limits,
    }

"""The page's data for its first screen: cards, stacks and words."""

from __future__ import annotations

from pytest_gpumatrix._core import CAPABILITIES, TYPICAL
from pytest_gpumatrix._core.facts import name_table

from ..._table import FEATURE_WORDS, PASSES, Column, Target, most_telling
from .. import words
from ..content import Content
from ..details import to_json
from ..outlook_table import MAIN_FEATURES, MEANINGS, WELL_KNOWN_CARDS

_GLANCE = {"cards": WELL_KNOWN_CARDS, "features": MAIN_FEATURES, "meanings": MEANINGS}


def index_part(content: Content) -> str:
    table, best = content.table, content.best_overview
    capabilities = sorted({*CAPABILITIES, *(target.cc for target in table.targets if target.cc)})
    return to_json(
        {
            "stacks": table.labels,
            "oses": {os: words.os_name(os) for os in oses_of(content)},
            "first": best and {"stack": best.label, "os": best.os},
            "cardNames": name_table(),
            "archOf": {str(cc): cc.arch for cc in capabilities},
            "typical": {arch: str(cc) for arch, cc in TYPICAL.items()},
            "bestStack": _best_stacks(content) if content.is_built_in else _most_telling_stacks(content),
            "builtIn": content.is_built_in,
            "subject": content.subject,
            "configured": sorted(content.configured),
            "gpumatrixPackage": "" if content.is_built_in else content.gpumatrix_package,
            "hasCompilers": bool(table.compiles),
            "featureWords": FEATURE_WORDS,
            "glance": _GLANCE if content.experience else None,
            "featuresOf": _features_of_stacks(content),
            "symbols": words.SYMBOLS,
            "meanings": {**words.STATUS_MEANINGS, **words.EVIDENCE_MEANINGS},
        }
    )


def oses_of(content: Content) -> list[str]:
    """WSL takes Linux's wheels, so there is advice for it even where nothing ran on it."""
    oses = {target.os for target in content.table.targets}
    return sorted(oses | {"wsl"} if "linux" in oses else oses)


def _most_telling_stacks(content: Content) -> dict[str, str]:
    by_target: dict[Target, list[Column]] = {}
    for column in content.table.columns.values():
        if column.target.cc and not column.target.variant:
            by_target.setdefault(column.target, []).append(column)
    return {f"{target.cc} {target.os}": most_telling(own).stack.name for target, own in by_target.items()}


def _features_of_stacks(content: Content) -> dict[str, list[str]]:
    """Where the filter looks when the chosen stack has no such row: llama.cpp is a stack of its own."""
    return {
        overview.label: [name for name in overview.features if name in FEATURE_WORDS]
        for overview in content.overviews
    }


def _best_stacks(content: Content) -> dict[str, str]:
    """For each capability and OS, the stack on which most is measured to work, or else emulated, or clear.

    Where nothing ran, the page's first stack. One of releases goes before one with a local build.
    """
    best: dict[Target, tuple[tuple[int, ...], str]] = {}
    first = content.best_overview and content.best_overview.label
    for overview in content.overviews:
        for group in overview.groups:
            for column, rows in zip(group.columns, group.column_rows, strict=True):
                works = [row.evidence for row in rows if row and row.status == "works"]
                against = sum(1 for row in rows if row and row.status not in (*PASSES, "untested"))
                emulated = sum(1 for row in rows if row and row.emulated == "works")
                clear = sum(1 for row in rows if row and row.status == "clear")
                is_first = overview.label == first
                is_released = not any(package.source for package in column.stack.packages.values())
                passes = (works.count("measured"), len(works), emulated, clear)
                rank = (any(passes), is_released, *passes, is_first, -against)
                if column.target not in best or rank > best[column.target][0]:
                    best[column.target] = (rank, overview.label)
    return {f"{t.cc} {t.os}": label for t, (_, label) in best.items() if t.cc and not t.variant}

"""The page's data for the kernel table: every catalogued library, by release and by build."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import libraries

from ..._compat.catalogue import catalogued
from ..._table import KernelRow, Target, kernel_rows
from .. import words
from ..content import Content
from ..details import to_json
from .numbering import Numbering

#: The kind of mark, and its words.
_Cell = tuple[str, str]
_WORDS = {
    "native": "has kernels",
    "partly": "only some of its kernels",
    "jit": "they are compiled for the card on first use",
}


def kernels_part(content: Content) -> str:
    return _kernels_part(
        tuple(target for target in content.table.targets if target.cc and not target.variant)
    )


@cache
def _kernels_part(targets: tuple[Target, ...]) -> str:
    """It rests on the catalogue alone, so every table of one process has the same."""
    capabilities = sorted({target.cc for target in targets if target.cc})
    cells, lines = Numbering(), Numbering()

    def row(version: str, note: str, own: Sequence[_Cell | None], change: str) -> list[object]:
        return [version, note, lines[[cell and cells[cell] for cell in own]], change]

    series = []
    for processor in ("x86_64", "aarch64"):
        rows = kernel_rows(targets, _distributions(), processor)
        for (package, os), entries in groupby(rows, lambda each: (each.build.package, each.build.os)):
            own = list(entries)
            useful = [each for each in own if each.build.cuda != "cpu"]
            by_release = [row(*each) for each in _releases(useful, capabilities)]
            has_variants = len(useful) > len(by_release)
            builds = [row(*_build(each, capabilities)) for each in useful] if has_variants else []
            series.append(
                {"package": package, "os": os, "processor": processor}
                | {"releases": by_release[::-1], "builds": builds[::-1], "pypiLacksCuda": useful != own}
            )
    return to_json(
        {
            "capabilities": list(map(str, capabilities)),
            "libraries": list(_libraries()),
            "series": series,
            "cells": cells.values,
            "lines": lines.values,
        }
    )


def _distributions() -> tuple[str, ...]:
    """In the order of the libraries' entries. A distribution without an entry has no job on the GPU."""
    known = catalogued()
    return tuple(name for entry in libraries().values() for name in entry.distributions if name in known)


def _libraries() -> Iterator[dict[str, Any]]:
    for entry in libraries().values():
        is_compiled = entry.gpu_code == "install-time"
        limits = [f"{entry.name}{floor.versions}: {floor.why}." for floor in entry.floors]
        for name in entry.distributions:
            if is_compiled or name in catalogued():
                yield {"name": name, "isCompiled": is_compiled, "limits": limits}


def _cell(row: KernelRow, cc: Capability) -> _Cell | None:
    if cc not in row.runs:
        return None
    if cc not in row.served:
        return "no", row.limits.get(cc) or (
            "no kernels" if row.runs[cc] == "no" else "too few kernels to run"
        )
    if only := row.only_with.get(cc):
        return "some", f"only with CUDA {', '.join(only)}"
    if row.is_without_code:
        return "none", "this build holds no GPU code of its own"
    return row.runs[cc], row.limits.get(cc) or _WORDS[row.runs[cc]]


def _build(row: KernelRow, capabilities: Sequence[Capability]) -> tuple[str, str, list[_Cell | None], str]:
    note = words.build_name(row.build) + ("" if row.build.scanned else ", not scanned")
    change = _changes({"dropped {}": row.dropped, "added {}": row.added})
    return row.build.version, note, [_cell(row, cc) for cc in capabilities], change


def _releases(
    rows: Sequence[KernelRow], capabilities: Sequence[Capability]
) -> Iterator[tuple[str, str, list[_Cell | None], str]]:
    """Oldest first, from the first that serves a card. A release serves one if any of its builds does."""
    before: frozenset[Capability] | None = None
    had_code = None
    for version, entries in groupby(rows, lambda row: row.build.version):
        builds = list(entries)
        served = frozenset().union(*(row.served for row in builds))
        if before is None and not served:
            continue
        has_code = not all(row.is_without_code for row in builds)
        earlier, before = before if before is not None and had_code and has_code else served, served
        gone = {cc for cc in earlier - served if all(cc in row.runs for row in builds)}
        on_pypi = [cc for row in builds if row.build.index == "pypi" for cc in row.dropped if cc in served]
        dropped = "dropped {} from every build" if len(builds) > 1 else "dropped {}"
        change = _changes(
            {dropped: sorted(gone), "PyPI's build dropped {}": on_pypi, "added {}": sorted(served - earlier)}
        )
        if had_code is not None and has_code != had_code:
            change = "holds GPU code from here on" if has_code else "holds no GPU code from here on"
        had_code = has_code
        cells = [
            ("lost", "dropped in this release") if cc in gone else _best(builds, cc) for cc in capabilities
        ]
        yield version, builds[0].build.released or "", cells, change


def _best(builds: Sequence[KernelRow], cc: Capability) -> _Cell | None:
    serving = [row for row in builds if cc in row.served]
    if not serving or serving[0].build.index == "pypi":
        return _cell((serving or builds)[0], cc)
    return "elsewhere", f"only from PyTorch's index: {', '.join(row.build.index for row in serving)}"


def _changes(changed: dict[str, Sequence[Capability]]) -> str:
    return "; ".join(text.format(", ".join(map(str, ccs))) for text, ccs in changed.items() if ccs)

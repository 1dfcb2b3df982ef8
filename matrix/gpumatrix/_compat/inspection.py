"""Whether a build exists and holds kernels for a card, and what says so."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import major_minor

from .catalogue import Build

_CONFIRMED = json.loads((Path(__file__).parent / "data" / "confirmed.json").read_text(encoding="utf-8"))


class Inspection(NamedTuple):
    verdict: str | None  # native, jit, partly or no; None where nothing tells
    source: str
    #: `partly`, as torch 1.13 is on every card that it supports: a few of its fatbins are for other cards.
    mostly: bool = False

    @property
    def runs(self) -> bool:
        return self.verdict in ("native", "jit") or self.mostly


@cache
def inspect_build(build: Build, cc: Capability, cuda: str | None, driver: Version | None) -> Inspection:
    verdict = build.runs(cc, cuda=cuda, driver=driver)
    if not build.scanned:
        return Inspection(verdict, "PyTorch's published build settings; the wheel was not scanned")
    loads = (code.loads(cc, driver) for code in build.libraries.values())
    mostly = verdict == "partly" and all(2 * each["no"] < each.total() for each in loads)
    return Inspection(verdict, "the kernel catalogue's scan of that wheel", mostly)


def is_confirmed(build: Build) -> bool:
    """Its wheel was seen, or a source other than the build settings names it."""
    last = _CONFIRMED["until"].get(build.index, "0")
    return build.scanned or major_minor(Version(build.version)) <= Version(last)

"""The release by architecture table: which capabilities each build of the catalogue holds kernels for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pytest_gpumatrix._core import Capability

from .._compat import WORST_FIRST, Host, runs_on
from .._compat.catalogue import PACKAGES, Build, builds
from .vocabulary import Target


@dataclass(frozen=True)
class KernelRow:
    build: Build
    runs: dict[Capability, str]  # native, jit, partly or no; of several libraries, the best
    #: Where it has a binary for each CUDA release, and only some hold kernels: their CUDA releases.
    only_with: dict[Capability, tuple[str, ...]]
    #: Against the release before, on the same OS and index.
    dropped: tuple[Capability, ...]
    added: tuple[Capability, ...]


def kernel_rows(targets: Sequence[Target]) -> list[KernelRow]:
    """For these targets' OSes and capabilities; by package, oldest release first."""
    rows = []
    for os in ("linux", "windows"):
        wanted = {target.cc for target in targets if target.cc and target.wheel_os == os}
        rows += _rows(os, tuple(sorted(wanted))) if wanted else []
    return rows


@cache
def _rows(os: str, capabilities: tuple[Capability, ...]) -> list[KernelRow]:
    rows = []
    before: dict[tuple[str, str], set[Capability]] = {}
    for build in (build for package in PACKAGES for build in builds(package)):
        if build.os != os or build.index == "cpu":
            continue
        runs, only_with = {}, {}
        for cc in capabilities:
            choices = build.cuda_versions or (None,)
            verdicts = {cuda: runs_on(build, Host(cc, chosen_cuda=cuda)).runs for cuda in choices}
            if known := [verdict for verdict in verdicts.values() if verdict != "unknown"]:
                runs[cc] = max(known, key=WORST_FIRST.index)
                if runs[cc] != "no" and "no" in known:
                    only_with[cc] = tuple(cuda for cuda in build.cuda_versions if verdicts[cuda] != "no")
        served = {cc for cc, verdict in runs.items() if verdict != "no"}
        earlier = before.get((build.package, build.index), served)
        before[build.package, build.index] = served
        dropped, added = sorted((earlier - served) & runs.keys()), sorted(served - earlier)
        rows.append(KernelRow(build, dict(runs), only_with, tuple(dropped), tuple(added)))
    return rows

"""The release by architecture table: which capabilities each build of the catalogue holds kernels for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pytest_gpumatrix._core import Capability

from .._compat import WORST_FIRST, Fit, Host, runs_on
from .._compat.catalogue import PACKAGES, Build, builds
from .vocabulary import Target


@dataclass(frozen=True)
class KernelRow:
    build: Build
    runs: dict[Capability, str]  # native, jit, partly or no; of several libraries, the best
    #: Where its main job can be done. A few special kernels for a card do not serve it.
    served: frozenset[Capability]
    limits: dict[Capability, str]  # in words, where a floor decided or a feature is lost
    #: Where it has a binary for each CUDA release, and only some hold kernels: their CUDA releases.
    only_with: dict[Capability, tuple[str, ...]]
    #: It needs no GPU code of its own, so it serves every card and says nothing about any.
    is_without_code: bool
    #: Against the release before, on the same OS and index, where both hold GPU code.
    dropped: tuple[Capability, ...]
    added: tuple[Capability, ...]


def kernel_rows(
    targets: Sequence[Target], packages: Sequence[str] = PACKAGES, processor: str = "x86_64"
) -> list[KernelRow]:
    """For these targets' OSes and capabilities; by OS and package, oldest release first."""
    rows = []
    for os in ("linux", "windows"):
        wanted = {target.cc for target in targets if target.cc and target.wheel_os == os}
        for package in packages if wanted else ():
            rows += _rows(package, processor, os, tuple(sorted(wanted)))
    return rows


@cache
def _rows(package: str, processor: str, os: str, capabilities: tuple[Capability, ...]) -> list[KernelRow]:
    rows = []
    before: dict[str, frozenset[Capability]] = {}
    for build in builds(package, processor):
        if build.os != os or build.index == "cpu":
            continue
        best: dict[Capability, Fit] = {}
        only_with = {}
        for cc in capabilities:
            fits = {
                cuda: runs_on(build, Host(cc, chosen_cuda=cuda)) for cuda in build.cuda_versions or [None]
            }
            if known := [fit for fit in fits.values() if fit.runs != "unknown"]:
                best[cc] = max(known, key=lambda fit: (fit.usable, WORST_FIRST.index(fit.runs)))
                if best[cc].usable and not all(fit.usable for fit in known):
                    only_with[cc] = tuple(cuda for cuda in build.cuda_versions if fits[cuda].usable)
        served = frozenset(cc for cc, fit in best.items() if fit.usable)
        is_without_code = bool(served) and not build.libraries and all(f.runs != "jit" for f in best.values())
        earlier = before.pop(build.index, served)
        if is_without_code:
            earlier = served
        else:
            before[build.index] = served
        rows.append(
            KernelRow(
                build,
                runs={cc: fit.runs for cc, fit in best.items()},
                served=served,
                limits={cc: fit.why for cc, fit in best.items() if fit.floor or fit.lost},
                only_with=only_with,
                is_without_code=is_without_code,
                dropped=tuple(sorted((earlier - served) & best.keys())),
                added=tuple(sorted(served - earlier)),
            )
        )
    return rows

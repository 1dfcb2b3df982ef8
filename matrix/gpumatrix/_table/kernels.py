"""Whether a package of a stack holds GPU code for a target."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.records import Package, Run, Stack

from .._binaries import PackageCode
from .._compat.catalogue import find_build
from .vocabulary import Target

#: Each machine compiles these for its own cards, so what one build lacks says nothing about another card.
_COMPILED_IN_PLACE = ("llama-cpp-python",)


def kernel_verdict(name: str, stack: Stack, target: Target, runs: Sequence[Run]) -> tuple[str | None, str]:
    """native, jit, partly, no or None, and where that comes from. A run's own scan outranks the catalogue."""
    for run in reversed(runs):
        if name in _COMPILED_IN_PLACE and all(card.cc != target.cc for card in run.machine.gpus):
            continue
        scan = run.kernels.get(name)
        same_wheels = target._replace(os=run.machine.os).wheel_os == target.wheel_os
        if scan and same_wheels and str(target.cc) in scan.runs:
            return scan.runs[str(target.cc)], f"scan of {scan.library}" if scan.library else "scan"
    package, torch = stack.packages[name], stack.packages.get("torch")
    if target.cc is None or package.source:  # the catalogue knows only what an index served
        return None, ""
    processor = runs[-1].machine.processor if runs else "x86_64"
    return _catalogued(name, package.version, torch and torch.cuda, target.cc, target.os, processor)


@lru_cache(maxsize=65536)
def _catalogued(
    name: str, version: str, cuda: str | None, cc: Capability, os: str, processor: str
) -> tuple[str | None, str]:
    if cuda is None or not re.fullmatch(r"cpu|\d{1,2}\.\d(\.\d{1,4})?", cuda):
        return None, ""  # no telling which build of torch it was, or which library of bitsandbytes loads
    build = _find_build(name, version, os, cuda, processor)
    if build is None:
        return None, ""
    if name == "bitsandbytes":
        cuda = PackageCode(name, version, {}).cuda_beside(cuda, {})
    source = "kernel catalogue" if build.scanned else "published build settings, not scanned"
    return build.runs(cc, cuda=cuda), source


_find_build = lru_cache(maxsize=4096)(find_build)


def package_words(name: str, package: Package) -> str:
    """`torch 2.8.0+cu128`, `bitsandbytes 0.45.0.dev0 (git:3f2a9c1)`."""
    words = f"{name} {package.version}"
    if package.cuda and "+" not in package.version:
        words += "+cpu" if package.cuda == "cpu" else "+cu" + package.cuda.replace(".", "")
    return f"{words} ({package.source[:17]})" if package.source else words

"""What builds a stack again, for the commands that the page prints."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import GpuModel
from pytest_gpumatrix._core.records import Stack

from ..._binaries import has_gpu_job
from ..._compat import ADVISED_LIBRARIES, COMPANIONS, Needs, torch_builds
from ..._compat.catalogue import find_build
from ..._table import package_words
from .. import words

_Versions = tuple[tuple[str, str], ...]
_ANY_CARD = Capability(8, 0)


def recipe(stack: Stack, os: str, capabilities: Iterable[Capability]) -> dict[str, Any]:
    """`local` are the packages that no index serves. `capabilities` are the cards that it is to run on.

    A run may have had a wheel that was altered to load beside its torch. `mismatch` then says why the
    published one does not, and `instead` has pins with a build of that torch beside which it does.
    """
    packages = words.in_usual_order(stack)
    served = {name: each for name, each in packages if not each.source}
    found: dict[str, Any] = {
        "python": stack.python,
        "pins": [package_words(name, each).replace(" ", "==", 1) for name, each in served.items()],
        "local": [name for name, each in packages if each.source],
    }
    cuda = served["torch"].cuda if "torch" in served else None
    versions = {name: each.version.partition("+")[0] for name, each in served.items()}
    if cuda and cuda != "cpu" and (lacking := _without_a_library(versions, os, cuda)):
        found["mismatch"] = f"{lacking} as published has no library for this torch's CUDA {cuda}"
        found["instead"] = _with_another_build(tuple(versions.items()), os, tuple(sorted({*capabilities})))
    return found


def _without_a_library(versions: Mapping[str, str], os: str, cuda: str) -> str:
    for name in versions.keys() & {*ADVISED_LIBRARIES}:
        build = find_build(name, versions[name], os, cuda, "x86_64")
        if build and build.cuda_versions and not build.code.essential(_ANY_CARD, cuda):
            return f"{name} {versions[name]}"
    return ""


@cache
def _with_another_build(pins: _Versions, os: str, capabilities: tuple[Capability, ...]) -> list[str] | None:
    """Without the packages that are tied to the first build's CUDA release."""
    versions = dict(pins)
    for build in torch_builds(Needs(tuple(GpuModel(str(cc), cc) for cc in capabilities), os)):
        if build.version == versions["torch"] and not _without_a_library(versions, os, build.cuda or ""):
            label = "" if build.index == "pypi" else f"+{build.index}"
            kept = [
                f"{name}=={version}"
                for name, version in pins
                if name in ADVISED_LIBRARIES or not (has_gpu_job(name) or name in COMPANIONS)
            ]
            return [f"torch=={build.version}{label}", *kept]
    return None

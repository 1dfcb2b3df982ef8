"""Builds on PyTorch's own index that have not been scanned, from PyTorch's published build settings."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import RELEASES, major_minor

from ..._binaries import GpuCode, Image
from .build import Build
from .store import DATA

_MAIN_LIBRARY = {"linux": "libtorch_cuda.so", "windows": "torch_cuda.dll"}


def published_builds(scanned: Sequence[Build]) -> list[Build]:
    """Each takes its date and Pythons from PyPI's build of the release. A scanned build replaces it."""
    settings = json.loads((DATA / "torch_settings.json").read_text(encoding="utf-8"))
    known = {(build.version, build.os, build.index) for build in scanned}
    on_pypi = [(major_minor(Version(build.version)), build) for build in scanned if build.index == "pypi"]
    found = []
    for entry in settings["builds"]:
        os, index = entry["os"], entry["index"]
        first, last = map(Version, entry["releases"])
        cuda = "cpu" if index == "cpu" else f"{index[2:-1]}.{index[-1]}"
        libraries = {} if cuda == "cpu" else {_MAIN_LIBRARY[os]: _code(entry["architectures"], cuda)}
        found += [
            dataclasses.replace(
                build,
                cuda=cuda,
                index=index,
                wheel=None,
                sha256=None,
                glibc=entry.get("glibc", build.glibc),
                scanned=False,
                source="; ".join(settings["sources"][name] for name in entry["sources"]),
                libraries=libraries,
            )
            for minor, build in on_pypi
            if build.os == os and first <= minor <= last and (build.version, os, index) not in known
        ]
    return found


def _code(architectures: str, cuda: str) -> GpuCode:
    """The one kind of fatbin that a TORCH_CUDA_ARCH_LIST such as `7.5;9.0+PTX` gives."""
    ptx = max((release.ptx for release in RELEASES if release.cuda <= Version(cuda)), default=Version("0"))
    images = []
    for word in architectures.split(";"):
        cc = Capability.parse(word.removesuffix("+PTX"))
        images.append(Image(False, cc))
        if word.endswith("+PTX"):
            images.append(Image(True, cc, "", (ptx.major, ptx.minor)))
    return GpuCode(Counter([tuple(sorted(images))]))

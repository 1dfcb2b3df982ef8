"""Builds on PyTorch's own index that have not been scanned, from PyTorch's published build settings."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import RELEASES

from ..._binaries import GpuCode, Image
from .build import Build
from .store import DATA

_MAIN_LIBRARY = {"linux": "libtorch_cuda.so", "windows": "torch_cuda.dll"}
_LINUX_ONLY = ("triton", "nvidia-nccl", "nvidia-nvshmem", "nvidia-cufile", "nvidia-cusparselt")


def published_builds(scanned: Sequence[Build]) -> list[Build]:
    """Each takes its date and Pythons from PyPI's build of the release. A scanned build replaces it."""
    settings = json.loads((DATA / "torch_settings.json").read_text(encoding="utf-8"))
    known = {(build.version, build.os, build.processor, build.index) for build in scanned}
    on_pypi = [build for build in scanned if build.index == "pypi"]
    usual = {build.version: build for build in on_pypi if (build.os, build.processor) == ("linux", "x86_64")}
    found = []
    for entry in settings["builds"]:
        os, processor, index = entry["os"], entry.get("processor", "x86_64"), entry["index"]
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
                pins=_pins(build, index, cuda, usual.get(build.version), settings["pins"]),
            )
            for build in on_pypi
            if (build.os, build.processor) == (os, processor)
            and _covers(entry, build.version)
            and (build.version, os, processor, index) not in known
        ]
    return found


def _covers(entry: Mapping[str, Any], version: str) -> bool:
    first, last = entry["releases"]
    return _minor(first) <= _minor(version) <= _minor(last)


@cache
def _minor(version: str) -> tuple[int, ...]:
    return Version(version).release[:2]


def _pins(
    build: Build, index: str, cuda: str, usual: Build | None, table: Sequence[Mapping[str, Any]]
) -> dict[str, str]:
    """`usual` is PyPI's build of the release for Linux. Builds for the same CUDA release share its pins."""
    if cuda == "cpu" or usual is None:
        return {}
    if usual.cuda == cuda:
        pins = dict(usual.pins)
    else:
        entries = (entry for entry in table if entry["index"] == index and _covers(entry, build.version))
        pins = {name: version for entry in entries for name, version in entry["pins"].items()}
        pins |= {name: version for name, version in usual.pins.items() if name == "triton"}
    return {name: v for name, v in pins.items() if build.os == "linux" or not name.startswith(_LINUX_ONLY)}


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

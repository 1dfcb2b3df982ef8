"""Which cards each release of the GPU libraries holds kernels for, known without installing it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pytest_gpumatrix._core.facts import libraries

from .build import Build
from .published import published_builds
from .store import DATA, family, load

#: The libraries of the fine-tuning stack, of which every release is catalogued.
PACKAGES = tuple(name for name, entry in libraries().items() if entry.in_suite and entry.gpu_code == "wheel")
_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}


@functools.cache
def catalogued() -> tuple[str, ...]:
    """Every distribution with a build in the catalogue. This reads all of it."""
    families = sorted(_families())
    return tuple(dict.fromkeys(build.package for name in families for build in _family_builds(name)))


@functools.cache
def builds(package: str, processor: str = "x86_64") -> tuple[Build, ...]:
    """Oldest release first; within one, by OS, and PyPI's build before those of PyTorch's own index."""
    name = canonicalize_name(package)
    wanted = (name, _PROCESSORS.get(processor.lower(), processor.lower()))
    found = (build for build in _family_builds(family(name)) if (build.package, build.processor) == wanted)
    return tuple(sorted(found, key=lambda build: build.order))


@functools.lru_cache(maxsize=16384)
def find_build(
    package: str, version: str | Version, os: str, cuda: str | None = None, processor: str = "x86_64"
) -> Build | None:
    """That very release on that OS, or None: no other release, CUDA variant or platform stands in.

    `cuda` is a torch build's CUDA release or "cpu". A label such as `+cu126` picks PyTorch's own index;
    with neither, the build is PyPI's. A build without a `cuda` of its own stands beside any torch.
    """
    try:
        wanted = Version(str(version))
    except InvalidVersion:
        return None
    platform, release = "linux" if os == "wsl" else os, Version(wanted.public)
    found = _by_release(package, processor).get((platform, release), [])
    if wanted.local:
        found = [build for build in found if build.index == wanted.local]
    elif cuda is None:
        found = [build for build in found if build.index == "pypi"]
    if cuda is not None:
        found = [build for build in found if build.cuda in {None, ".".join(cuda.split(".")[:2])}]
    return found[0] if found else None


def pinned_builds(build: Build, names: Iterable[str] | None = None) -> dict[str, Build | None]:
    """What a build brings with it, by distribution; None for a version that the catalogue lacks."""
    return {name: _pinned(name, build.pins[name], build) for name in (build.pins if names is None else names)}


def _pinned(name: str, version: str, owner: Build) -> Build | None:
    if exact := find_build(name, version, owner.os, processor=owner.processor):
        return exact
    on_linux = find_build(name, version, "linux") if owner.os == "windows" else None
    # torch for Windows bundles NVIDIA's DLLs, and NVIDIA builds one version for the same cards on both.
    source = "the Linux wheel of the version that PyTorch's build settings name"
    return on_linux and dataclasses.replace(on_linux, os="windows", scanned=False, source=source)


@functools.cache
def _families() -> frozenset[str]:
    return frozenset(path.stem for path in DATA.glob("*.json") if canonicalize_name(path.stem) == path.stem)


@functools.cache
def _family_builds(name: str) -> list[Build]:
    scanned = load(DATA, name) if name in _families() else []
    return [*scanned, *published_builds(scanned)] if name == "torch" else scanned


@functools.cache
def _by_release(package: str, processor: str) -> dict[tuple[str, Version], list[Build]]:
    found: dict[tuple[str, Version], list[Build]] = {}
    for build in builds(package, processor):
        found.setdefault((build.os, build.order[0]), []).append(build)
    return found

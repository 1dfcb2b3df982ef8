"""Which cards each release of a library holds kernels for, known without installing it."""

from __future__ import annotations

import functools

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pytest_gpumatrix._core.facts import distributions_of, libraries

from .build import Build
from .published import published_builds
from .store import DATA, load

#: The distributions that have a file in the catalogue.
PACKAGES = tuple(name for name in distributions_of(libraries().values()) if (DATA / f"{name}.json").exists())


@functools.cache
def builds(package: str) -> tuple[Build, ...]:
    """Oldest release first; within one, by OS, and PyPI's build before those of PyTorch's own index."""
    name = canonicalize_name(package)
    if name not in PACKAGES:
        return ()
    scanned = load(DATA, name)
    unscanned = published_builds(scanned) if name == "torch" else []
    return tuple(sorted([*scanned, *unscanned], key=lambda build: build.order))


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
    if processor.lower() not in {"x86_64", "amd64"}:
        return None
    platform, release = "linux" if os == "wsl" else os, Version(wanted.public)
    found = _by_release(package).get((platform, release), [])
    if wanted.local:
        found = [build for build in found if build.index == wanted.local]
    elif cuda is None:
        found = [build for build in found if build.index == "pypi"]
    if cuda is not None:
        found = [build for build in found if build.cuda in {None, ".".join(cuda.split(".")[:2])}]
    return found[0] if found else None


@functools.cache
def _by_release(package: str) -> dict[tuple[str, Version], list[Build]]:
    grouped: dict[tuple[str, Version], list[Build]] = {}
    for build in builds(package):
        grouped.setdefault((build.os, Version(build.version)), []).append(build)
    return grouped

"""Which cards each release of torch and bitsandbytes holds kernels for, known without installing it."""

from __future__ import annotations

import functools

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from .build import Build
from .published import published_builds
from .store import DATA, load

PACKAGES = ("torch", "bitsandbytes")


@functools.cache
def builds(package: str) -> tuple[Build, ...]:
    """Oldest release first; within one, by OS, and PyPI's build before those of PyTorch's own index."""
    name = canonicalize_name(package)
    if name not in PACKAGES:
        return ()
    scanned = load(DATA, name)
    unscanned = published_builds(scanned) if name == "torch" else []
    return tuple(sorted([*scanned, *unscanned], key=lambda build: build.order))


def find_build(
    package: str, version: str | Version, os: str, cuda: str | None = None, processor: str = "x86_64"
) -> Build | None:
    """That very release on that OS, or None: no other release, CUDA variant or platform stands in.

    `cuda` is a torch build's CUDA release or "cpu". A label such as `+cu126` picks PyTorch's own index;
    with neither, the build is PyPI's. One bitsandbytes build serves all CUDA releases: see `Build.runs`.
    """
    try:
        wanted = Version(str(version))
    except InvalidVersion:
        return None
    if processor.lower() not in {"x86_64", "amd64"}:
        return None
    platform, release = "linux" if os == "wsl" else os, Version(wanted.public)
    found = [build for build in builds(package) if (build.os, build.order[0]) == (platform, release)]
    if wanted.local:
        found = [build for build in found if build.index == wanted.local]
    elif cuda is None:
        found = [build for build in found if build.index == "pypi"]
    if cuda is not None:
        found = [build for build in found if build.cuda in {None, ".".join(cuda.split(".")[:2])}]
    return found[0] if found else None

"""How a library that ships a binary for each CUDA release picks the one that it loads."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import in_range

#: Takes the essential binaries, the library's version, the card and the CUDA release that it goes by.
Picker = Callable[[Sequence[str], str | None, Capability, Version], str | None]


@lru_cache(maxsize=1024)
def cuda_in_name(path: str) -> tuple[int, int] | None:
    """(12, 6) for `libexample_cuda126.so`."""
    found = re.search(r"cuda(\d\d)(\d)[^/]*$", path, re.IGNORECASE)
    return (int(found[1]), int(found[2])) if found else None


def bitsandbytes_binary(
    paths: Sequence[str], version: str | None, cc: Capability, cuda: Version
) -> str | None:
    """As read in its wheels.

    Before 0.45, cards below 7.5 have binaries of their own. From 0.50, the nearest CUDA release of the
    same major will do; before, only the very same.
    """
    return _bitsandbytes_binary(tuple(paths), version, cc < (7, 5), cuda.major, cuda.minor)


@lru_cache(maxsize=4096)
def _bitsandbytes_binary(
    paths: tuple[str, ...], version: str | None, is_below_turing: bool, major: int, wanted: int
) -> str | None:
    without_cublaslt = {path for path in paths if "_nocublaslt" in path.rpartition("/")[2].lower()}
    has_two_kinds = in_range(version, "<0.45") if version else bool(without_cublaslt)
    is_old_card = has_two_kinds and is_below_turing
    by_minor = {
        release[1]: path
        for path in paths
        if (release := cuda_in_name(path)) and release[0] == major
        if (path in without_cublaslt) == is_old_card
    }
    if by_minor and version and in_range(version, ">=0.50"):
        return by_minor[max((minor for minor in by_minor if minor <= wanted), default=min(by_minor))]
    return by_minor.get(wanted)


#: By the name that a library's entry gives as `picked_by`.
PICKERS: dict[str, Picker] = {"bitsandbytes": bitsandbytes_binary}

"""The binaries of one package: which its main job needs, and which serve single features."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import Library, in_range, library_of, parse_version

from .code import GpuCode
from .picking import PICKERS, cuda_in_name

#: Where wheel repair tools put other people's libraries, and the names of NVIDIA's.
_BUNDLED = re.compile(
    r"\.libs/|(^|/)(lib)?(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nvjpeg|nvshmem)[^/]*$"
)


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def has_gpu_job(package: str) -> bool:
    """Whether the package is worth a verdict even where a scan finds no GPU code in it."""
    library = library_of(package)
    return library is not None and library.gpu_code != "none"


@dataclass(frozen=True)
class PackageCode:
    name: str  # canonical
    version: str | None
    libraries: Mapping[str, GpuCode]  # by path with forward slashes; only those with GPU code

    @cached_property
    def entry(self) -> Library | None:
        return library_of(self.name)

    @cached_property
    def cuda_versions(self) -> tuple[str, ...]:
        """The CUDA releases that it has a binary of its own for, oldest first."""
        if not (self.entry and self.entry.binary_per_cuda):
            return ()
        releases = sorted(set(filter(None, map(cuda_in_name, self.main_binaries))))
        return tuple(f"{major}.{minor}" for major, minor in releases)

    def essential(self, cc: Capability, cuda: str | None = None) -> list[str]:
        """The binaries that its main job needs on that card, largest first. `cuda` is from `cuda_beside`."""
        if not (self.entry and self.entry.binary_per_cuda):
            return self.main_binaries
        if cuda is None or cuda == "cpu":
            return []
        pick = PICKERS[self.entry.binary_per_cuda.picked_by]
        version = self.version if self.version and parse_version(self.version) else None
        picked = pick(self.main_binaries, version, cc, Version(cuda))
        return [picked] if picked else []

    @cached_property
    def optional(self) -> dict[str, str]:
        """The feature that each of the other binaries serves."""
        if self._is_described and self.entry:
            return {path: feature for path in self.libraries if (feature := self.entry.feature_of(path))}
        return {path: f"what {file_name(path)} does" for path in self._own[1:]}

    def cuda_beside(self, torch_cuda: str | None, environ: Mapping[str, str]) -> str | None:
        """The CUDA release that it picks its binary by beside that torch; None where no file can tell."""
        per_cuda = self.entry and self.entry.binary_per_cuda
        if not per_cuda or torch_cuda == "cpu":
            return torch_cuda
        if (
            self.version
            and parse_version(self.version)
            and not in_range(self.version, per_cuda.follows_torch)
        ):
            return None
        forced = environ.get(per_cuda.variable, "")
        return f"{forced[:2]}.{forced[2]}" if len(forced) == 3 and forced.isdecimal() else torch_cuda

    @property
    def _is_described(self) -> bool:
        return self.entry is not None and bool(self.entry.essential or self.entry.optional)

    @cached_property
    def main_binaries(self) -> list[str]:
        """Without an entry that says, the largest of its own binaries."""
        if self._is_described and self.entry:
            return list(filter(self.entry.is_essential, self._largest_first))
        return self._own[:1]

    @property
    def _own(self) -> list[str]:
        return [path for path in self._largest_first if not _BUNDLED.search(path)] or self._largest_first[:1]

    @property
    def _largest_first(self) -> list[str]:
        return sorted(self.libraries, key=lambda path: -self.libraries[path].size)

"""Which of a package's libraries gives its verdict."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from pytest_gpumatrix._core import Capability

from .code import GpuCode, Verdict

#: The file names of the libraries that can be a package's main one. Without GPU code in any of them, the
#: package is a CPU build.
MAIN_LIBRARIES = {
    "torch": re.compile(r"(lib)?torch_cuda(_cu)?\.(so|dll)", re.IGNORECASE),
    "bitsandbytes": re.compile(r"libbitsandbytes_cuda(\d\d)(\d)(_nocublaslt)?\.(so|dll)", re.IGNORECASE),
    "llama-cpp-python": re.compile(r"(lib)?(ggml-cuda|ggml|llama)\.(so[.\d]*|dll)", re.IGNORECASE),
}
MODULES = {"torch": "torch", "bitsandbytes": "bitsandbytes", "llama-cpp-python": "llama_cpp"}
#: Where wheel repair tools put other people's libraries, and the names of NVIDIA's.
_BUNDLED = re.compile(
    r"\.libs/|(^|/)(lib)?(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nvjpeg|nvshmem)[^/]*$"
)
_NO_INT8_TENSOR_CORES_BELOW = Capability(7, 5)
#: How bitsandbytes' choice of a library changed, as read in its wheels.
_ASKS_TORCH_FOR_CUDA = Version("0.40.1")  # before, it went by the first libcudart on the machine
_ONE_LIBRARY_FOR_ALL_CARDS = Version("0.45.0.dev0")
_NEAREST_CUDA = Version("0.50.0.dev0")  # before, only the very same CUDA release would do


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_main_library(package: str, path: str) -> bool:
    return package in MAIN_LIBRARIES and bool(MAIN_LIBRARIES[package].fullmatch(file_name(path)))


@dataclass(frozen=True)
class PackageCode:
    """Below, `cuda` is the CUDA release of the torch beside it, or "cpu". It matters to bitsandbytes only."""

    name: str  # canonical
    version: str | None
    libraries: Mapping[str, GpuCode]  # by path with forward slashes; only those with GPU code

    @property
    def cuda_versions(self) -> tuple[str, ...]:
        """The CUDA releases that it has a library of its own for, oldest first."""
        return tuple(dict.fromkeys(f"{major}.{minor}" for major, minor, _ in sorted(self._variants())))

    def runs(self, cc: Capability, cuda: str | None = None, driver: Version | None = None) -> Verdict | None:
        """None where it depends on `cuda`, or the package has nothing to do with GPUs."""
        if cuda is None and self.cuda_versions:
            verdicts = {self.runs(cc, each, driver) for each in self.cuda_versions}
            return verdicts.pop() if len(verdicts) == 1 else None
        if library := self.main_library(cc, cuda):
            return self.libraries[library].runs(cc, driver)
        return "no" if self.name in MAIN_LIBRARIES else None

    def main_library(self, cc: Capability, cuda: str | None = None) -> str | None:
        if self.name == "bitsandbytes":
            return self._loaded_by_bitsandbytes(cc, cuda)
        if self.name in MAIN_LIBRARIES:
            candidates = [path for path in self.libraries if is_main_library(self.name, path)]
        else:
            candidates = [path for path in self.libraries if not _BUNDLED.search(path)] or [*self.libraries]
        return max(candidates, key=lambda path: self.libraries[path].size, default=None)

    def cuda_beside(self, torch_cuda: str | None, environ: Mapping[str, str]) -> str | None:
        """The CUDA release that bitsandbytes goes by beside that torch; None where no file can tell."""
        if torch_cuda == "cpu":
            return torch_cuda
        if self._release and self._release < _ASKS_TORCH_FOR_CUDA:
            return None
        forced = environ.get("BNB_CUDA_VERSION", "")
        return f"{forced[:2]}.{forced[2]}" if len(forced) == 3 and forced.isdecimal() else torch_cuda

    def _variants(self) -> dict[tuple[int, int, bool], str]:
        """bitsandbytes' libraries by CUDA major, minor and whether they are for cards below 7.5."""
        if self.name != "bitsandbytes":
            return {}
        named = {path: MAIN_LIBRARIES[self.name].fullmatch(file_name(path)) for path in self.libraries}
        return {(int(n[1]), int(n[2]), bool(n[3])): path for path, n in named.items() if n}

    def _loaded_by_bitsandbytes(self, cc: Capability, cuda: str | None) -> str | None:
        if cuda is None or cuda == "cpu":
            return None
        variants, release, wanted = self._variants(), self._release, Version(cuda)
        two_kinds = release < _ONE_LIBRARY_FOR_ALL_CARDS if release else any(old for *_, old in variants)
        for_old_card = two_kinds and cc < _NO_INT8_TENSOR_CORES_BELOW
        minors = [minor for major, minor, old in variants if (major, old) == (wanted.major, for_old_card)]
        chosen = wanted.minor
        if minors and release and release >= _NEAREST_CUDA:
            chosen = max((minor for minor in minors if minor <= wanted.minor), default=min(minors))
        return variants.get((wanted.major, chosen, for_old_card))

    @property
    def _release(self) -> Version | None:
        try:
            return Version(self.version) if self.version else None
        except InvalidVersion:
            return None

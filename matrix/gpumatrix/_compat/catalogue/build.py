"""One entry of the kernel catalogue."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.version import Version

from pytest_gpumatrix._core import Capability

from ..._binaries import GpuCode, PackageCode, Verdict


@dataclass(frozen=True)
class Build:
    """One release for one OS on x86-64, from one index."""

    package: str
    version: str  # without a label such as +cu126
    os: str  # linux or windows
    cuda: str | None  # torch: "12.6" or "cpu". bitsandbytes: None, see `cuda_versions`
    index: str  # "pypi", or a part of PyTorch's own index: "cu126", "cpu"
    wheel: str | None  # the file that was scanned
    sha256: str | None
    pythons: tuple[str, ...]  # "3.11" and so on, oldest first
    released: str | None  # YYYY-MM-DD
    glibc: str | None  # the oldest that the wheel's tag allows
    scanned: bool  # False: it enters from published build settings
    source: str
    libraries: Mapping[str, GpuCode] = field(default_factory=dict, compare=False, repr=False)

    @property
    def order(self) -> tuple[Version, str, bool, str]:
        return Version(self.version), self.os, self.index != "pypi", self.index

    @property
    def cuda_versions(self) -> tuple[str, ...]:
        """The CUDA releases that a bitsandbytes build has a library for."""
        return self._code.cuda_versions

    def runs(
        self, cc: Capability, *, cuda: str | None = None, driver: Version | str | None = None
    ) -> Verdict | None:
        """By the main library. bitsandbytes picks that by `cuda`, and gives None where the answer needs it.

        Without `driver`, one that is new enough for all PTX.
        """
        return self._code.runs(cc, cuda, Version(str(driver)) if driver else None)

    @property
    def _code(self) -> PackageCode:
        return PackageCode(self.package, self.version, self.libraries)

"""One entry of the kernel catalogue."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from packaging.version import Version

from ..._binaries import GpuCode, PackageCode


@dataclass(frozen=True)
class Build:
    """One release for one OS and processor, from one index."""

    package: str  # the distribution's name, such as nvidia-cudnn-cu12
    version: str  # without a label such as +cu126
    os: str  # linux or windows
    cuda: str | None  # "12.6" or "cpu"; None where it does not follow one build of torch
    index: str  # "pypi", or a part of PyTorch's own index: "cu126", "cpu"
    wheel: str | None  # the file that was scanned
    sha256: str | None
    pythons: tuple[str, ...]  # "3.11" and so on, oldest first
    released: str | None  # YYYY-MM-DD
    glibc: str | None  # the oldest that the wheel's tag allows
    scanned: bool  # False: it enters from published build settings
    source: str
    libraries: Mapping[str, GpuCode] = field(default_factory=dict, compare=False, repr=False)
    processor: str = "x86_64"  # or aarch64
    #: Distribution -> the version that it brings: torch's Triton and NVIDIA libraries, and the others' torch.
    #: What is absent is not known, or not used on this OS.
    pins: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def order(self) -> tuple[Version, str, bool, str]:
        return Version(self.version), self.os, self.index != "pypi", self.index

    @property
    def cuda_versions(self) -> tuple[str, ...]:
        """The CUDA releases that it has a binary of its own for."""
        return self.code.cuda_versions

    @cached_property
    def code(self) -> PackageCode:
        return PackageCode(self.package, self.version, self.libraries)

"""What a scan of one wheel, library, folder or environment found."""

from __future__ import annotations

from dataclasses import dataclass

from .code import GpuCode
from .package import PackageCode


@dataclass(frozen=True)
class Target:
    name: str
    packages: tuple[PackageCode, ...]  # a library that belongs to no package is one of its own
    torch_cuda: str | None = None  # the CUDA release of the torch in it, or "cpu"
    is_environment: bool = False
    wheel: str | None = None  # the file that was chosen for name==version

    @property
    def libraries(self) -> dict[str, GpuCode]:
        return dict(sorted(item for package in self.packages for item in package.libraries.items()))

"""Reads the GPU code in libraries, wheels and environments, without loading any of it."""

from .code import GpuCode, Image, Verdict, driver_for_ptx
from .folder import files_below, scan_files
from .installed import installed_kernels
from .library import loads_on, scan_library
from .package import PackageCode, file_name
from .target import Target
from .wheel import ZIP_MAGIC, scan_wheel

__all__ = [
    "ZIP_MAGIC",
    "GpuCode",
    "Image",
    "PackageCode",
    "Target",
    "Verdict",
    "driver_for_ptx",
    "file_name",
    "files_below",
    "installed_kernels",
    "loads_on",
    "scan_files",
    "scan_library",
    "scan_wheel",
]

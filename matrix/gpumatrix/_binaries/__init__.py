"""Reads the GPU code in libraries, wheels and environments, without loading any of it."""

from .code import GpuCode, Image, Loading
from .folder import files_below, scan_files
from .installed import installed_code
from .library import loads_on, scan_library
from .package import PackageCode, file_name, has_gpu_job
from .target import Target
from .wheel import ZIP_MAGIC, scan_wheel

__all__ = [
    "ZIP_MAGIC",
    "GpuCode",
    "Image",
    "Loading",
    "PackageCode",
    "Target",
    "file_name",
    "files_below",
    "has_gpu_job",
    "installed_code",
    "loads_on",
    "scan_files",
    "scan_library",
    "scan_wheel",
]

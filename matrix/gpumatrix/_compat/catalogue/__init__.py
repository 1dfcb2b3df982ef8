"""Which cards each release holds kernels for, known without installing it."""

from .build import Build
from .linkage import is_published_as, linkage_of
from .lookup import PACKAGES, builds, catalogued, find_build, pinned_builds

__all__ = [
    "PACKAGES",
    "Build",
    "builds",
    "catalogued",
    "find_build",
    "is_published_as",
    "linkage_of",
    "pinned_builds",
]

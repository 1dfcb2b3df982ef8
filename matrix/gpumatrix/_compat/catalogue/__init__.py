"""Which cards each release holds kernels for, known without installing it."""

from .build import Build
from .lookup import PACKAGES, builds, find_build

__all__ = ["PACKAGES", "Build", "builds", "find_build"]

"""The package index, as the user's pip is set to reach it."""

from .fetch import open_url
from .listing import IndexFile, list_files, releases
from .locations import Unreachable, local_path, shown
from .pip_settings import PYPI, PipSettings, read_pip_settings

__all__ = [
    "PYPI",
    "IndexFile",
    "PipSettings",
    "Unreachable",
    "list_files",
    "local_path",
    "open_url",
    "read_pip_settings",
    "releases",
    "shown",
]

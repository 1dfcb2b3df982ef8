"""The package index, as the user's pip is set to reach it."""

from .fetch import Unreachable, local_path, open_url, shown
from .listing import IndexFile, list_files, releases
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

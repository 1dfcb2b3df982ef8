"""The package index, as the user's pip is set to reach it."""

from .fetch import open_url
from .listing import IndexFile, list_files, releases
from .locations import Unreachable, local_path, shown
from .pip_settings import PYPI, TORCH_INDEX_VARIABLE, PipSettings, read_pip_settings, torch_index

__all__ = [
    "PYPI",
    "TORCH_INDEX_VARIABLE",
    "IndexFile",
    "PipSettings",
    "Unreachable",
    "list_files",
    "local_path",
    "open_url",
    "read_pip_settings",
    "releases",
    "shown",
    "torch_index",
]

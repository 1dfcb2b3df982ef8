"""A pytest plugin, of which a copy runs inside a stack: it keeps a project's folder from hiding a library.

pytest puts that folder first on the path. The record would then name one build, and the tests run another.
"""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

#: JSON: the folder in which each top-level module is installed.
VARIABLE = "GPUMATRIX_INSTALLED"


class _InstalledFirst:
    def __init__(self, folders: dict[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


if __name__ == "gpumatrix.installed_first":  # the copy, as pytest loads it
    sys.meta_path.insert(0, _InstalledFirst(json.loads(os.environ[VARIABLE])))

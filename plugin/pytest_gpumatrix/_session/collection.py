"""Watches the collection of a recorded run, so that no test is left out without a trace."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .session_info import SessionInfo

#: pytest 7 collects a package as its `__init__.py`, which says nothing of the files beside it.
_FOLDER_FILES = ("__init__.py", "conftest.py")


class CollectionWatch:
    def __init__(self, info: SessionInfo) -> None:
        self._info = info
        #: Also those that a hook takes away later without saying so.
        self.items: list[pytest.Item] = []
        self._opened: set[Path] = set()
        self._failed: set[Path] = set()
        # This part of `--lf` hides the tests that did not fail. Without it they are deselected.
        plugins = info.config.pluginmanager
        if plugins.has_plugin("lfplugin-collwrapper"):
            plugins.unregister(name="lfplugin-collwrapper")

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo or not outcome.get_result().passed:
            self._failed.add(collector.path)
        elif isinstance(collector, pytest.File) and collector.path.name not in _FOLDER_FILES:
            self._opened.add(collector.path)

    def whole_files(self) -> set[Path]:
        """The files of which every test is among `items`."""
        narrowed = {
            self._info.path(word.partition("::")[0]).resolve()
            for word in self._info.config.args
            if "::" in word
        }
        return {
            file for file in self._opened - self._failed if not narrowed or file.resolve() not in narrowed
        }

    def paths(self) -> set[Path]:
        """The files that were collected, and the files and folders that could not be."""
        return {*self._opened, *self._failed, *(item.path for item in self.items)}


def suite_places(paths: set[Path], info: SessionInfo) -> list[Path]:
    """The whole test folders of these paths and of `testpaths`, whichever tests are chosen."""
    root = info.root
    places: set[Path] = set()
    for path in {*paths, *info.usual_places}:
        steps = path.relative_to(root).parts if root in path.parents else ()
        if len(steps) == 1 and not path.is_dir():
            places.update([path, *root.glob("*.py")])
        else:
            places.add(root / steps[0] if steps else path)
    return sorted(places)

"""A suite as the newest records saw it: each file's version, and which checks still exist."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from pytest_gpumatrix._core.records import Run, Suite, file_of, has_left_root, holds


class SuiteState:
    """Takes in the runs of one suite's name, oldest first."""

    def __init__(self) -> None:
        self._suites: list[Suite] = []
        self._present: dict[str, dict[str, str]] = {}  # by file: its newest version under each method
        self._test_files: set[str] = set()  # each that a record has given a version of its own
        self._whole: set[tuple[str, str | None]] = set()  # the files, with versions, collected whole
        self._listed: dict[str, dict[str, str | None]] = {}  # by file: its checks, and the version with each
        self._last: object = None
        #: The checks that were removed or renamed.
        self.gone: set[str] = set()
        #: The files whose checks no run has listed in full, each with the features that it may hold.
        self.open_files: dict[str, tuple[str, ...]] = {}

    def is_present(self, suite: Suite, file: str) -> bool:
        """Whether no later record shows a change. Only hashes that one method took can be compared."""
        if file not in self._present:
            newest = self._present[file] = {}
            for later in reversed(self._suites):
                if (version := later.version_of(file)) and newest.setdefault(
                    later.method, version
                ) != version:
                    break
        present = self._present[file]
        return not present or present.get(suite.method) == (suite.version_of(file) or suite.version)

    @property
    def checks(self) -> set[str]:
        """Those that records have listed, and that may still exist."""
        return {check for own in self._listed.values() for check in own}

    def accounts_for(self, run: Run, file: str) -> bool:
        """Whether the run lists all that this file holds, or shows that there is no such file."""
        was_deleted = file in self._test_files and file not in run.suite.files and run.suite.version_of(file)
        return (
            bool(was_deleted)
            or has_left_root(run, file)
            or any(holds(place, file) for place in run.collected)
        )

    def add(self, run: Run, checks: Iterable[str]) -> None:
        listing = (run.suite, run.collected, run.uncollected, run.in_root, checks)
        if listing == self._last:  # as on most nights
            return
        self._last, suite = listing, run.suite
        self._suites.append(suite)
        self._test_files.update(suite.files)
        for check in checks:
            file = file_of(check)
            self._listed.setdefault(file, {})[check] = suite.version_of(file)
            self.gone.discard(check)
        collected = set(run.collected)
        for file in {*self._listed, *self.open_files, *suite.files}:
            if file in collected or self.accounts_for(run, file):
                self._close(file, suite.version_of(file))
        for file, features in run.uncollected.items():
            if (file, suite.version_of(file)) not in self._whole:
                self.open_files[file] = features

    def _close(self, file: str, version: str | None) -> None:
        self._whole.add((file, version))
        self.open_files.pop(file, None)
        listed = self._listed.get(file, {})
        for check in [check for check, own in listed.items() if own != version]:
            self.gone.add(check)
            del listed[check]


#: By the suite's name.
SuiteStates = defaultdict[str, SuiteState]

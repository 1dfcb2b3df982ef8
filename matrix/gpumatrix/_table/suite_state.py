"""A suite as the newest records saw it: each file's version, and which checks still exist."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from pytest_gpumatrix._core.records import Run, Suite, has_left_root, holds, top_folder


def file_of(check: str) -> str:
    return check.partition("::")[0]


def _last_step(path: str) -> str:
    return path.rpartition("/")[2] or path


class SuiteState:
    """Takes in the runs of one suite's name, oldest first."""

    def __init__(self) -> None:
        self._newest: dict[str, Suite] = {}  # by top folder: a run may look at only some
        self._test_files: set[str] = set()  # each that a record has given a version of its own
        #: By top folder: the names of the test files and top folders in the runs that looked at it.
        self._company: dict[str, set[str]] = {}
        self._whole: set[tuple[str, str | None]] = set()  # the files, with versions, collected whole
        self._listed: dict[str, dict[str, str | None]] = {}  # by file: its checks, and the version with each
        self._last: object = None
        #: The checks that were removed or renamed.
        self.gone: set[str] = set()
        #: The files whose checks no run has listed in full, each with the features that it may hold.
        self.open_files: dict[str, tuple[str, ...]] = {}

    def version_of(self, file: str) -> str | None:
        newest = self._newest.get(top_folder(file))
        return newest.version_of(file) if newest else None

    @property
    def checks(self) -> set[str]:
        """Those that records with versions have listed, and that may still exist."""
        return {check for own in self._listed.values() for check, version in own.items() if version}

    def accounts_for(self, run: Run, file: str) -> bool:
        """Whether the run lists all that this file holds, or shows that there is no such file."""
        if run.suite.version_of(file) is None:
            # Projects without a name share a suite's name, and one must not take away another's checks.
            company = self._company.get(top_folder(file), set())
            return has_left_root(run, file) and not company.isdisjoint(map(_last_step, run.suite.files))
        was_deleted = file in self._test_files and file not in run.suite.files
        return was_deleted or any(holds(place, file) for place in run.collected)

    def add(self, run: Run, checks: Iterable[str]) -> None:
        listing = (run.suite, run.collected, run.uncollected, run.in_root, checks)
        if listing == self._last:  # as on most nights
            return
        self._last, suite = listing, run.suite
        for folder in (name for name in suite.files if name.endswith("/")):
            self._newest[folder] = suite
            self._company.setdefault(folder, set()).update(map(_last_step, suite.files))
        self._test_files.update(suite.files)
        for check in checks:
            file = file_of(check)
            self._listed.setdefault(file, {})[check] = suite.version_of(file)
            self.gone.discard(check)
        collected = set(run.collected)
        for file in {*self._listed, *self.open_files, *suite.files} if suite.files else ():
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

"""What a report must say of an exception, which does not travel with it."""

from __future__ import annotations

import copy
import os
import traceback
from functools import lru_cache
from pathlib import Path

import pytest

from ..._core.machine_faults import describe_error
from ..._core.records import Scrubber
from .observation import observe

_LONGEST = 2000  # characters
_TEST_FOLDERS = {"test", "tests", "testing"}


def observe_error(
    report: pytest.TestReport | pytest.CollectReport, error: BaseException, test_file: Path, root: Path
) -> None:
    ending = without_own_variables(describe_error(error)[: 2 * _LONGEST])[:_LONGEST]
    observe(report, symptom=ending, error=ending, traceback=without_own_variables(traceback_of(report)))
    if errors_shown := report.capstderr.strip():
        observe(report, stderr=without_own_variables(errors_shown[-2 * _LONGEST :]))
    if missing := _missing_dependency(error, test_file, root):
        observe(report, missing=missing)


def without_own_variables(text: str) -> str:
    """A fixture or a .env file may have set variables that the writer of the record lacks."""
    environment = frozenset(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
    return _scrubber(environment).without_environment(text)


def traceback_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    """Without the values of arguments and local variables, which may hold any of a program's data."""
    chain = getattr(report.longrepr, "chain", None)
    if not chain:
        return report.longreprtext
    bare = copy.copy(report)
    bare.longrepr = copy.deepcopy(report.longrepr)
    for frames, _, _ in bare.longrepr.chain:  # type: ignore[union-attr]
        for frame in frames.reprentries:
            vars(frame).update(reprfuncargs=None, reprlocals=None)
    return bare.longreprtext


@lru_cache(maxsize=1)
def _scrubber(environment: frozenset[tuple[str, str]]) -> Scrubber:
    """A new one for each change of the environment, which it reads by itself."""
    return Scrubber()


def _missing_dependency(error: BaseException, test_file: Path, root: Path) -> str | None:
    """The reason to record, if the tests themselves asked for something that is not there.

    A module that a library fails to import, or one that has gone from a library, is that library's fault.
    """
    if isinstance(error, pytest.FixtureLookupError) and error.msg is None:
        return f"set-up error: no installed plugin or conftest.py has the fixture {error.argname}"
    if not isinstance(error, ModuleNotFoundError) or not error.name or "." in error.name:
        return None
    files = [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
    importer = next((file for file in reversed(files) if "importlib" not in str(file)), None)
    if importer is None or not _is_test_code(importer, test_file, root):
        return None
    return f"set-up error: the tests import {error.name}, which is not installed"


def _is_test_code(file: Path, test_file: Path, root: Path) -> bool:
    if file == test_file or file.name == "conftest.py":
        return True
    folders = set(file.relative_to(root).parts[:-1]) if root in file.parents else set()
    return bool(folders & _TEST_FOLDERS) and "site-packages" not in folders

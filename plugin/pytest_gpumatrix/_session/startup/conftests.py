"""The conftest.py files that pytest loads before it starts. If one fails, the record must still say so."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path

import pytest

from ..marks import Listing, observe, observe_error
from ..outcomes import ResultLog
from ..planner import PLANNER, describe_files
from ..session_info import SessionInfo

_NO_ATTEMPT = (pytest.ExitCode.OK, pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR)


def import_failure(error: BaseException, root: Path) -> pytest.CollectReport | None:
    """A report for pytest's error about a conftest.py that does not import. None for any other."""
    path = getattr(error, "path", None)
    if type(error).__name__ != "ConftestImportFailure" or path is None:
        return None
    report = pytest.CollectReport(conftest_id(path, root), "failed", str(error), [])
    observe_error(report, error.__cause__ or error, path, root)
    return report


def early_end(cause: str) -> pytest.CollectReport:
    """For a run that reached for all the tests, and ended before it had listed any."""
    reason = f"pytest ended before it had listed the tests: {cause}"
    report = pytest.CollectReport("conftest.py", "skipped", reason, [])
    observe(report, no_answer="death")
    return report


def record_early_end(config: pytest.Config, status: int) -> None:
    """Bad usage and Ctrl-C are no attempt at the tests, and neither is an option such as --markers."""
    planner = config.stash.get(PLANNER, None)
    if status in _NO_ATTEMPT or (planner and planner.result_log.has_begun):
        return
    with suppress(pytest.UsageError):  # which pytest has shown, if the run got that far
        for line in record_failed_start(SessionInfo(config), early_end(f"its status was {status}"), status):
            print(line, file=sys.stderr)


def conftest_id(path: Path, root: Path) -> str:
    """One above the root holds for all the tests, as the root's own does."""
    return path.relative_to(root).as_posix() if root in path.parents else "conftest.py"


def empty_listing(info: SessionInfo, conftest: str) -> Listing:
    """For a run in which nothing was collected."""
    listing = Listing()
    describe_files(listing, {info.root / conftest}, info)
    return listing


def record_failed_start(info: SessionInfo, report: pytest.CollectReport, exit_status: int) -> list[str]:
    """Writes the record of a run that will have no session, and gives the lines that tell of it."""
    if not info.recording:
        return []
    results = ResultLog(info)
    results.prepare()
    results.pytest_collectreport(report)
    results.begin(empty_listing(info, report.nodeid))
    return results.end(exit_status)

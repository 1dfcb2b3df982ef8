"""Gathers reports in the process that reports, and hands each finished result to the record and summary."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from ..._core.records import Check, Result
from ..marks import Entry, Listing, observe, observed
from ..session_info import SessionInfo
from .recorder import Recorder
from .results import result_of
from .summary import Summary

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter


class ResultLog:
    def __init__(self, info: SessionInfo) -> None:
        self._info = info
        self._recorder = Recorder(info)
        self._summary = Summary(info)
        self._entries: dict[str, Entry] = {}
        self._open: dict[tuple[str, object], list[pytest.TestReport]] = {}
        self._session: pytest.Session | None = None

    def prepare(self) -> None:
        self._recorder.prepare()

    def begin(self, listing: Listing) -> None:
        self._entries = {entry.nodeid: entry for entry in listing.entries}
        self._summary.begin(listing)
        self._recorder.begin(listing)

    def pytest_report_header(self) -> list[str]:
        return self._summary.header()

    def pytest_report_collectionfinish(self) -> list[str]:
        return self._summary.header()

    def show_header(self) -> None:
        """For where tests are collected in another process, and pytest asks for no lines afterwards."""
        terminal = self._info.config.pluginmanager.get_plugin("terminalreporter")
        for line in self._summary.header() if terminal else ():
            terminal.write_line(line)  # type: ignore[union-attr]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and report.nodeid:
            self._recorder.add_module(
                Check(report.nodeid), result_of([report], report.nodeid, None, ran=False)
            )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        entry = self._entries.get(report.nodeid)
        if entry is None and not observed(report):
            return
        key = report.nodeid, getattr(report, "node", None)
        if report.when == "setup":
            self._open.pop(key, None)
        reports = self._open.setdefault(key, [])
        reports.append(report)
        if str(report.when) == "???":  # a worker of xdist died
            observe(report, death="crashed")
        elif report.when != "teardown" and str(report.outcome) != "rerun":
            return
        del self._open[key]
        if reports[0].when == "teardown" and not report.failed:  # left over from an attempt that is repeated
            return
        planned = (
            (entry.check.id, entry.runs[0].card if entry.runs else None) if entry else (report.nodeid, None)
        )
        self._add(result_of(reports, *planned, ran=any(r.when == "call" for r in reports)), reports)

    def _add(self, result: Result, reports: list[pytest.TestReport]) -> None:
        self._summary.add(result, [observed(report) for report in reports])
        self._recorder.add(result)
        if self._recorder.problem and self._session:
            self._session.shouldfail = self._recorder.problem

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield
        quiet = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._info.context.done:
            session.exitstatus = pytest.ExitCode.OK
        if self._summary.misses_required_gpu and session.exitstatus in quiet:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._recorder.end(int(session.exitstatus))
        if self._recorder.problem and session.exitstatus in quiet:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if lines := [*self._summary.lines(), *self._recorder.lines()]:
            terminalreporter.section("gpumatrix")
            for line in lines:
                terminalreporter.write_line(line)

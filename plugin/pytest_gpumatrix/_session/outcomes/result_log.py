"""Gathers reports in the process that reports, and hands each finished result to the record and summary."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..._core.records import Check, Result
from ..marks import Entry, Listing, from_summary, observe, observed
from ..session_info import SessionInfo
from .late_deaths import ProcessHistory, ResultKey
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
        self._repeated: dict[tuple[str, object], object] = {}  # the attempt that ended in a retry
        self._histories: dict[object, ProcessHistory] = defaultdict(ProcessHistory)
        self._session: pytest.Session | None = None
        self._running: Entry | None = None
        self.has_begun = False

    def prepare(self) -> None:
        self._recorder.prepare()

    def begin(self, listing: Listing) -> None:
        self._entries = {entry.nodeid: entry for entry in listing.entries}
        self.has_begun = True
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
        if not report.passed:
            # pytest 7 charges a conftest.py that fails to the whole session, which has no id.
            collector = self._info.rooted(report.nodeid) or "conftest.py"
            self._recorder.add_module(Check(collector), result_of([report], collector, None, ran=False))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running = self._entries.get(nodeid)

    def pytest_runtest_logfinish(self) -> None:
        self._running = None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """A test that calls `pytest.exit()` gets no report, and is an attempt all the same."""
        if (entry := self._running) and entry.runs and isinstance(excinfo.value, pytest.exit.Exception):
            reason = f"it ended the run: {excinfo.value}"
            for placement in entry.runs:
                self._recorder.add(
                    Result(
                        entry.check.id,
                        "skipped",
                        placement.card,
                        cause="other",
                        reason=reason,
                        no_answer="death",
                    )
                )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        entry = self._entries.get(report.nodeid)
        if entry is None and not observed(report):
            return
        worker = observed(report).get("worker", getattr(report, "node", None))
        key = report.nodeid, worker
        if report.when == "setup":
            self._open.pop(key, None)
        elif key in self._repeated and self._repeated[key] == observed(report).get("attempt"):
            return  # left over from an attempt that has its result
        reports = self._open.setdefault(key, [])
        reports.append(report)
        if str(report.when) == "???":  # a worker of xdist died
            observe(report, death="crashed", error="its process died")
        elif report.outcome not in ("passed", "failed", "skipped"):  # `rerun`, `retried` and the like
            self._repeated[key] = observed(report).get("attempt", -1)
        elif report.when != "teardown":
            return
        del self._open[key]
        logged = {r.when for r in reports if not hasattr(r, "context")}  # a subtest's report has a context
        unlogged = [s for s in observed(report).get("unlogged", ()) if s["when"] not in logged]
        reports[:0] = [from_summary(summary, report) for summary in unlogged]
        planned = (
            (entry.check.id, entry.runs[0].card if entry.runs else None) if entry else (report.nodeid, None)
        )
        result = result_of(reports, *planned, ran=any(r.when == "call" for r in reports))
        history, facts = self._histories[worker], {k: v for r in reports for k, v in observed(r).items()}
        history.add(result, [*facts.get("rests_on", ()), *facts.get("still_running", ())])
        self._add(result, reports)
        self.others_died(worker, facts.get("late_deaths", ()))
        resting = history.take_resting_on(facts.get("ending_fixtures", ()))
        if resting and (not report.passed or "spoiled_teardown" in facts):
            self._correct(history.after_bad_teardown(resting, result))
        if str(report.when) == "???":  # its earlier tests keep their passes
            del self._histories[worker]

    def worker_died(self, worker: object, death: Result) -> None:
        """Outside any test. `death` names no check."""
        for correction in self._histories.pop(worker, ProcessHistory()).after_own_death(death):
            self._recorder.add(correction)

    def others_died(self, worker: object, deaths: Iterable[tuple[int, str]]) -> None:
        """Processes that a worker's tests left running, each with its id."""
        self._correct(self._histories[worker].after_other_deaths(deaths))

    def _correct(self, corrections: Iterable[Result]) -> None:
        for correction in corrections:
            self._summary.add_spoiled(correction)
            self._recorder.add(correction)

    def resting_on(self, fixtures: Iterable[str]) -> list[ResultKey]:
        """The passes that rest on these shared fixtures of this very process."""
        return [key for name in fixtures for key in self._histories[None].resting_on.get(name, ())]

    @property
    def resting_on_processes(self) -> dict[int | str, list[ResultKey]]:
        """The passes that a process which is still running may yet spoil, by its id."""
        every = (entry for history in self._histories.values() for entry in history.resting_on.items())
        return {pid: keys for pid, keys in every if isinstance(pid, int)}

    @property
    def record(self) -> Path | None:
        return self._recorder.path

    def _add(self, result: Result, reports: list[pytest.TestReport]) -> None:
        observations = [observed(report) for report in reports]
        self._summary.add(result, observations)
        for facts in observations:
            if "seen" in facts:
                self._recorder.add_seen(result.check, facts["seen"])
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

    def end(self, exit_status: int) -> list[str]:
        """For a run that never had a session. Gives the lines that a summary would show."""
        self._recorder.end(exit_status)
        return self._recorder.lines()

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if lines := [*self._summary.lines(), *self._recorder.lines()]:
            terminalreporter.section("gpumatrix")
            for line in lines:
                terminalreporter.write_line(line)

"""The process that collects and runs tests: pytest, with a plugin that takes orders from the supervisor."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._session.marks import Placement, names_cuda
from .._session.startup import import_failure
from . import messages
from .clock import Clock
from .crash_log import OUTPUT_LOG, CrashLog
from .other_plugins import leave_cache_to_supervisor, leave_coverage_to_supervisor, leave_files_to_supervisor
from .poison import context_fault
from .trial_worker import TrialWorker

if TYPE_CHECKING:
    from .._session import Planner
    from .._session.marks import Listing


class _Channel:
    """Takes stdin and stdout for itself, where no test and no child of a test can reach them."""

    def __init__(self) -> None:
        self._orders, self._events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._this_process = os.getpid  # which a test may mock
        self._process, self._lock = os.getpid(), threading.Lock()
        _redirect(0, os.devnull, os.O_RDONLY)

    def send(self, message: object) -> None:
        if self._this_process() != self._process:
            os._exit(0)  # a forked child has fallen back into pytest
        line = messages.encode(message)
        with self._lock:
            self._events.write(line)
            self._events.flush()

    def receive(self) -> Iterator[Any]:
        return filter(None, map(messages.decode, self._orders))


class _Unhooked:
    """A plugin's attributes without its hooks."""

    def __init__(self, plugin: object) -> None:
        self._plugin = plugin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plugin, name)


class Worker:
    __name__ = "gpumatrix-worker"

    def __init__(self, channel: _Channel, job: messages.Job) -> None:
        self._channel, self._job = channel, job
        self._crash_log = CrashLog(Path(job.folder))
        self._clock = Clock(self._crash_log.stack_file, channel.send)
        self._poisoned = False
        self._listings: list[Listing] = []  # kept until collection is known to have succeeded

    def join(self, planner: Planner) -> None:
        self._planner, info, job = planner, planner.info, self._job
        info.probe = lambda: job.probed
        info.pinned, info.shares_cards, info.unwatched = job.cards, job.shares_cards, job.unwatched
        planner.is_worker = True
        planner.announce = self._listings.append
        # Live logs and the like still need a reporter to write through. Progress is the supervisor's.
        plugins = info.config.pluginmanager
        if terminal := plugins.get_plugin("terminalreporter"):
            plugins.unregister(terminal)
            plugins.register(_Unhooked(terminal), "terminalreporter")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, None]:
        leave_coverage_to_supervisor(early_config)
        outcome = yield
        if outcome.excinfo and (report := import_failure(outcome.excinfo[1], early_config.rootpath)):
            self._channel.send(messages.Reported(messages.pack_report(early_config, report)))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        self._config = config
        leave_files_to_supervisor(config, self._job.basetemp)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._crash_log.dump_on_fault()  # pytest has pointed it at stderr

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        # A test named in a module that cannot be collected would be a usage error, and end the run.
        fatal = {self._config.rootpath / nodeid for nodeid in self._job.fatal_collectors}
        for position, argument in enumerate(self._config.args):
            if self._planner.info.path(file := argument.partition("::")[0]) in fatal:
                self._config.args[position] = file
        # The supervisor needs the list of tests, also where -x is about to end the run for an error.
        most_failures, self._config.option.maxfail = self._config.option.maxfail, 0
        yield
        self._config.option.maxfail = most_failures
        leave_cache_to_supervisor(self._config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if collector.nodeid in self._job.fatal_collectors:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(hookwrapper=True, specname="pytest_make_collect_report")
    def pytest_make_collect_report_timed(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        self._channel.send(messages.Collecting(collector.nodeid))
        self._clock.start(self._job.import_seconds, self._job.import_seconds)
        outcome = yield
        self._clock.stop()
        if outcome.excinfo is None:  # after a `sys.exit()` the worker goes down with this collector
            self._channel.send(messages.Collecting(None))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._channel.send(messages.Reported(messages.pack_report(self._config, report)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {self._planner.entries[item].key: item for item in session.items}
        self._channel.send(messages.Collected(self._listings[-1]))
        self._clock.watch_imports()
        for order in self._channel.receive():
            if not isinstance(order, messages.RunTest):
                break
            item, observer = items[order.key], self._planner.observer
            runs_on_a_card = order.placement.cards and not order.placement.skip
            # The placement names the first card of each model, and this worker may hold a twin.
            observer.assigned = Placement(self._job.cards) if runs_on_a_card else order.placement
            self._crash_log.forget()
            expected = tuple(observer.expected_of(item, order.placement))
            self._channel.send(messages.Began(expected, observer.start_measuring(), names_cuda(item)))
            self._clock.start(self._job.test_seconds, self._job.import_seconds)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=items.get(order.following or ""))
            self._find_poison()
            self._clock.stop()
            self._channel.send(messages.Finished(self._poisoned, session.shouldstop))
        return True

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_entered(self) -> Generator[None, Any, None]:
        self._channel.send(messages.Entered("setup"))  # a plugin may repeat a test
        yield

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_call")
    def pytest_runtest_call_entered(self) -> Generator[None, Any, None]:
        self._channel.send(messages.Entered("call"))
        yield

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_teardown")
    def pytest_runtest_teardown_entered(self) -> Generator[None, Any, None]:
        self._channel.send(messages.Entered("teardown"))
        self._clock.rearm()
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self) -> None:
        self._fail_on_poison()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self) -> None:
        self._fail_on_poison()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":  # pytest fails a test for its subtests only when asked for this word
            self._config.hook.pytest_report_teststatus(report=report, config=self._config)
        self._channel.send(messages.Reported(messages.pack_report(self._config, report)))
        if report.failed or hasattr(report, "wasxfail"):
            self._find_poison()  # this test has failed already, so needs no second failure

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when != "config":  # the supervisor has met those itself
            said, kind = str(warning_message.message), warning_message.category.__name__
            place = warning_message.filename, warning_message.lineno
            self._channel.send(messages.Warned(said, kind, *place, when, nodeid))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        reason = str(excinfo.value) or excinfo.typename
        self._channel.send(messages.Interrupted(reason, getattr(excinfo.value, "returncode", None)))

    def pytest_internalerror(self, excrepr: object) -> bool:
        print(excrepr, file=sys.stderr)
        return True

    def _find_poison(self) -> str | None:
        fault = None if self._poisoned else context_fault(len(self._job.cards))
        self._poisoned |= fault is not None
        return fault

    def _fail_on_poison(self) -> None:
        if fault := self._find_poison():
            pytest.fail(f"the test left its CUDA context poisoned: {fault}", pytrace=False)


def _redirect(number: int, path: str, flags: int) -> None:
    file = os.open(path, flags | getattr(os, "O_BINARY", 0))
    os.dup2(file, number)
    os.close(file)


def main() -> None:
    channel = _Channel()
    job: messages.Job | messages.Trial = next(channel.receive())
    _redirect(1, os.path.join(job.folder, OUTPUT_LOG), os.O_WRONLY | os.O_APPEND)
    sys.argv = ["pytest", *job.arguments]
    plugin = TrialWorker(channel.send, job) if isinstance(job, messages.Trial) else Worker(channel, job)
    status = pytest.main(list(job.arguments), plugins=[plugin])
    channel.send(messages.Over(int(status)))

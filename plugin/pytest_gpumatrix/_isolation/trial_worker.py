"""The worker of a trial: a pytest that goes through all of its start-up and collects nothing."""

from __future__ import annotations

import faulthandler
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

import pytest

from . import messages
from .crash_log import CrashLog
from .other_plugins import leave_coverage_to_supervisor, leave_files_to_supervisor
from .trial import before_each_conftest

if TYPE_CHECKING:
    from .._session import Planner


class TrialWorker:
    __name__ = "gpumatrix-worker"

    def __init__(self, send: Callable[[object], None], trial: messages.Trial) -> None:
        self._send, self._seconds = send, trial.seconds
        self._crash_log = CrashLog(Path(trial.folder))
        faulthandler.dump_traceback_later(trial.seconds - 1, file=self._crash_log.stack_file)

    def join(self, planner: Planner) -> None:
        planner.is_worker = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, None]:
        leave_coverage_to_supervisor(early_config)
        with before_each_conftest(early_config, lambda path: self._send(messages.Collecting(str(path)))):
            outcome = yield
        if outcome.excinfo is None:
            self._send(messages.Collecting(None))
        elif isinstance(outcome.excinfo[1], (Exception, pytest.skip.Exception)):
            self._send(
                messages.Over(1)
            )  # the process survived, and the supervisor will meet the error itself

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        leave_files_to_supervisor(config, basetemp=None)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._crash_log.dump_on_fault()  # pytest has pointed it at stderr

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        return True

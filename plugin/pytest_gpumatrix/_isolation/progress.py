"""How far a pytest that runs its own tests has got, in a file that its watcher reads once it has ended."""

from __future__ import annotations

import os
import pickle
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

if TYPE_CHECKING:
    from .._emulation import Tally
    from .._session import Planner
    from .._session.outcomes import ResultKey


class RunningTest(NamedTuple):
    check: str
    card: int | None
    mark: Tally | None  # where the watch's counts stood as it began
    names_cuda: bool


@dataclass
class Progress:
    collector: str = ""  # the file or folder that is being collected
    record: Path | None = None
    test: RunningTest | None = None
    #: The passes that rest on the shared fixtures which that test is tearing down.
    torn_down: list[ResultKey] = field(default_factory=list)
    resting_on: dict[int | str, list[ResultKey]] = field(default_factory=dict)
    was_interrupted: bool = False  # it has had a Ctrl-C
    status: int | None = None  # that of pytest's session, once it is over
    is_over: bool = False  # pytest has tidied up, whether or not it had a session

    @classmethod
    def read(cls, path: Path) -> Progress:
        try:
            progress: Progress = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return cls()
        return progress


class ProgressNotes:
    """A plugin of the watched process."""

    __name__ = "gpumatrix-progress"

    def __init__(self, path: Path) -> None:
        self._file, self._process = path.open("r+b", buffering=0), os.getpid()
        self._this_process = os.getpid  # which a test may mock
        self._progress = Progress()
        self._planner: Planner | None = None

    def join(self, planner: Planner) -> None:
        self._planner = planner

    def close(self) -> None:
        self._note(is_over=True)
        self._file.close()

    def _note(self, **changes: Any) -> None:
        vars(self._progress).update(changes)
        if self._planner and not self._progress.record:
            self._progress.record = self._planner.result_log.record
        if self._this_process() == self._process:  # a forked child may fall back into pytest
            self._file.seek(0)
            self._file.write(pickle.dumps(self._progress))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        self._note(collector=collector.nodeid)
        if (yield).excinfo is None:  # after a `sys.exit()` pytest goes down with this collector
            self._note(collector="")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        self._note()

    @pytest.hookimpl(trylast=True, optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self._note()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        from .._session.marks import names_cuda

        assert self._planner
        if entry := self._planner.entries.get(item):
            mark = self._planner.observer.start_measuring()
            self._note(test=RunningTest(entry.check.id, entry.runs[0].card, mark, names_cuda(item)))
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        assert self._planner
        if passes := self._planner.result_log.resting_on(self._planner.observer.ending_fixtures):
            self._note(torn_down=passes)
        yield

    def pytest_runtest_logfinish(self) -> None:
        self._note(test=None, torn_down=[])

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        self._note(was_interrupted=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        assert self._planner
        self._note(test=None, resting_on=self._planner.result_log.resting_on_processes)
        yield
        self._note(status=int(session.exitstatus))

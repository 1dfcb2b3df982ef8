"""Loads the top conftest.py files in a worker first. A crash or hang there would end the supervisor."""

from __future__ import annotations

import os
import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable

import pytest

from .._core.records import Outcome
from .._session.startup import conftest_id
from . import crash_log, messages
from .launch import import_limit
from .process import WorkerProcess
from .relay import Death

_BUILT_IN_SUITE = ("gpumatrix", "suite")  # its conftest.py loads no library, so it needs no trial


class FatalConftest(Exception):
    def __init__(self, path: Path, death: Death) -> None:
        super().__init__(path)
        self._path, self._death = path, death

    def report(self, root: Path) -> pytest.CollectReport:
        return self._death.collect_report(conftest_id(self._path, root), "before the tests were collected")


@contextmanager
def before_each_conftest(config: pytest.Config, call: Callable[[Path], None]) -> Iterator[None]:
    """pytest has no hook for this, and only it knows which files it will load."""
    plugins: Any = config.pluginmanager
    load = plugins._importconftest

    def load_after_call(path: Path, *arguments: Any, **options: Any) -> Any:
        call(Path(path))
        return load(path, *arguments, **options)

    plugins._importconftest = load_after_call
    try:
        yield
    finally:
        del plugins._importconftest


@contextmanager
def conftests_on_trial(config: pytest.Config) -> Iterator[None]:
    """Raises FatalConftest in place of loading the first one, if a worker does not survive them all."""
    tried: list[Path] = []

    def try_once(path: Path) -> None:
        if not tried and path.parent.parts[-2:] != _BUILT_IN_SUITE:
            tried.append(path)
            _try(config, path)

    with before_each_conftest(config, try_once):
        yield


def _try(config: pytest.Config, path: Path) -> None:
    seconds = import_limit(config.known_args_namespace.gpumatrix_timeout)
    events: queue.Queue[Any] = queue.Queue()
    invocation, first = config.invocation_params, path
    try:
        process = WorkerProcess(os.environ, invocation.dir, events, None)
    except OSError:
        return  # the supervisor will meet this too, and say so
    try:
        process.send(messages.Trial(tuple(map(os.fspath, invocation.args)), str(process.folder), seconds))
        deadline, message, is_over = time.monotonic() + seconds + 1, None, False
        while not isinstance(message, messages.Died) and time.monotonic() < deadline:
            with suppress(queue.Empty):
                _, message = events.get(timeout=0.1)
                if isinstance(message, messages.Collecting):  # a hook may be any of the files'
                    path = Path(message.nodeid) if message.nodeid else first
                is_over |= isinstance(message, messages.Over)
        if is_over:
            return
        outcome: Outcome
        if not isinstance(message, messages.Died):
            outcome, cause = "hung", f"passed the limit of {seconds:g} s for imports"
        elif message.status is None:
            return
        else:
            outcome, cause = "crashed", crash_log.describe_exit(message.status)
        output = crash_log.read_output(process.folder, {crash_log.ERROR_LOG: 0})
        raise FatalConftest(path, Death(outcome, cause, output, crash_log.read_stack(process.folder)))
    finally:
        process.close()

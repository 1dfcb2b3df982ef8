"""Launches in the workers of a recorded run. A worker that dies cannot say that its test used the GPU."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from ..._emulation import Watch, under_profile
from ..marks import Listing, observe, observed
from ..session_info import SessionInfo


class WorkerLaunches:
    """In a worker: each test's last report tells how many there have been."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        outcome = yield
        if call.when == "teardown" and outcome.excinfo is None:
            observe(outcome.get_result(), worker_launches=self._watch.read().launches)


class ControllerLaunches:
    """In the controller: any beyond that count are those of the test in which the worker died."""

    def __init__(self, info: SessionInfo, outer: Watch) -> None:
        self._info, self._outer = info, outer
        self._watches: dict[str, Watch] = {}  # by the worker's id
        self._told: dict[str, int] = {}
        self._unmarked: set[str] = set()

    def begin(self, listing: Listing) -> None:
        self._unmarked = {entry.nodeid for entry in listing.entries if not entry.check.gpu}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._watch_next_worker()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        self._watches[gateway.id] = self._next
        self._watch_next_worker()

    def _watch_next_worker(self) -> None:
        """A worker inherits this process's environment. Each needs its own count of launches."""
        os.environ.update(under_profile(None, os.environ, self._outer))  # so that they lie side by side in it
        self._next = Watch.start()
        os.environ.update(under_profile(None, os.environ, self._next))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if (count := observed(report).get("worker_launches")) is not None:
            self._told[report.node.gateway.id] = count

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        worker = report.node.gateway.id
        if report.nodeid not in self._unmarked:
            return
        if self._watches[worker].read().launches > self._told.get(worker, 0):
            # Among several card models nothing shows which it used, so it is untested on each.
            models = self._info.machine.models
            observe(report, seen=[], card=models[0] if len(models) == 1 else None)

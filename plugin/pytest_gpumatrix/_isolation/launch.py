"""How many workers there are, and what each is started with: its cards, its profile, its limits."""

from __future__ import annotations

import os
import queue
import sys
from pathlib import Path
from typing import Any

import pytest

from .._core.hardware import Profile
from .._emulation import EmulationError, Watch, forbids_managed_memory, refusal, under_profile
from .._session import SessionInfo
from .._simulation import simulating
from .messages import Job
from .process import WorkerProcess
from .schedule import Cards

_TEST_SECONDS = 300.0
_LEAST_IMPORT_SECONDS = 60.0


def import_limit(test_seconds: float | None) -> float:
    return max(2 * (test_seconds or _TEST_SECONDS), _LEAST_IMPORT_SECONDS)


class Launcher:
    def __init__(self, info: SessionInfo) -> None:
        self._info, option = info, info.config.option
        if getattr(option, "usepdb", False) or getattr(option, "trace", False):
            raise pytest.UsageError("a debugger cannot reach into the workers of --gpumatrix-isolate")
        if info.uses_xdist:
            raise pytest.UsageError("--gpumatrix-isolate has its own workers; use -n, not xdist's --tx")
        self.workers = self._count_workers(option.gpumatrix_workers)
        self.test_seconds: float = option.gpumatrix_timeout or _TEST_SECONDS
        self.import_seconds = import_limit(option.gpumatrix_timeout)
        self._environment = dict(os.environ)
        self._is_watching = False
        if info.profile and (option.gpumatrix_emulate is not None or option.gpumatrix_simulate is not None):
            if problem := refusal(info.profile, info.machine):
                raise pytest.UsageError(f"gpumatrix: {problem}")
            try:
                self._preload(info.profile)
            except EmulationError as error:
                raise pytest.UsageError(f"gpumatrix: {error}") from None
        elif sys.platform == "linux" and info.machine.gpus and self._needs_library():
            try:
                self._preload(None)
                info.unwatched = ""
            except EmulationError as error:  # torch's profiler then has to do
                info.unwatched = str(error)

    def _needs_library(self) -> bool:
        info = self._info
        counts_launches = info.recording or info.config.option.gpumatrix_require_gpu
        return bool(counts_launches or info.profile or forbids_managed_memory())

    def _preload(self, profile: Profile | None) -> None:
        if profile and profile.simulated:
            self._environment = simulating(profile, self._environment)
        else:
            self._environment = under_profile(profile, self._environment)
        self._is_watching = True

    def start(
        self, number: int, cards: Cards, fatal: frozenset[str], events: queue.Queue[Any], owner: object
    ) -> WorkerProcess:
        config, probed = self._info.config, self._info.probed
        environment = dict(self._environment)
        if cards:
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(map(probed.view.name, cards))
        try:
            watch = Watch.start() if self._is_watching else None
            process = WorkerProcess(environment, config.invocation_params.dir, events, owner, watch)
        except (OSError, EmulationError) as error:
            pytest.exit(f"cannot start a worker: {error}", pytest.ExitCode.TESTS_FAILED)
        job = Job(
            arguments=tuple(map(os.fspath, config.invocation_params.args)),
            folder=str(process.folder),
            basetemp=self._basetemp(number),
            probed=probed,
            cards=cards,
            unwatched=self._info.unwatched,
            shares_cards=self.workers > 1,
            fatal_collectors=fatal,
            test_seconds=self.test_seconds,
            import_seconds=self.import_seconds,
        )
        process.send(job)
        return process

    def _basetemp(self, number: int) -> str | None:
        """pytest empties its base folder on first use, so each worker needs its own."""
        factory = getattr(self._info.config, "_tmp_path_factory", None)
        return str(Path(factory.getbasetemp(), f"worker-{number}")) if factory else None

    def _count_workers(self, wish: str) -> int:
        if wish in ("auto", "logical"):
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
            return len(self._info.machine.gpus) or cores or 1
        if not wish.isdecimal():
            raise pytest.UsageError(f"-n takes a number of workers or auto, not {wish!r}")
        return max(int(wish), 1)

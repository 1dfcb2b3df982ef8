"""The entry point that pytest loads. It imports little until a run turns out to need more."""

from __future__ import annotations

import argparse
import math
import os
import re
import sys
from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from ._session import NO_MANAGED_MEMORY, PLANNER, START, Planner, SessionInfo, asks_for_isolation, names

if TYPE_CHECKING:
    from ._api import Gpu


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gpumatrix", "GPU hardware requirements and run records").addoption
    add("--gpumatrix-record", metavar="DIR", help="write a run record into DIR")
    add("--gpumatrix-stack", metavar="NAME", default="here", help="the record's label (default: here)")
    add("--gpumatrix-box", metavar="NAME", default="", help="a label for this machine in the record")
    add("--gpumatrix-require-gpu", action="store_true", help="fail the run if no GPU test really ran")
    add(
        "--gpumatrix-isolate",
        action="store_true",
        help="survive crashes, exits, hangs and a poisoned CUDA context, and run on each card model; "
        "-n N or -n auto runs workers side by side",
    )
    add(
        "--gpumatrix-timeout",
        metavar="SECONDS",
        type=_seconds,
        help="the limit for each test, imports aside (default: 300); implies --gpumatrix-isolate",
    )
    add(
        "--gpumatrix-emulate",
        metavar="PROFILE",
        help="run as maxwell, pascal, volta, turing, ampere, no-prefetch, a capability or a card; "
        "implies --gpumatrix-isolate",
    )
    add(
        "--gpumatrix-simulate",
        metavar="CARD",
        type=lambda text: None if text.lower() == "none" else text,
        help="run as this card with no GPU, which can show a fault and never that a test works; "
        "implies --gpumatrix-isolate",
    )
    add("--gpumatrix-workers", default="1", help=argparse.SUPPRESS)
    add("--gpumatrix-context", help=argparse.SUPPRESS)
    parser.addini("gpumatrix_markers", "markers that gpumatrix takes although the project has them", "args")


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds between 0 and 1,000,000")
    return seconds


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, Any, None]:
    options = early_config.known_args_namespace
    isolated = asks_for_isolation(options)
    if isolated:
        _take_over_n(args)
    is_worker = early_config.pluginmanager.has_plugin("gpumatrix-worker")
    records = options.gpumatrix_record is not None
    if is_worker or options.help or options.version or options.collectonly:
        yield
        return
    watch_launches = not isolated and (records or options.gpumatrix_require_gpu)  # workers get their own
    if watch_launches or NO_MANAGED_MEMORY in os.environ or options.gpumatrix_simulate is not None:
        from ._isolation import start

        watch_ending = records and not isolated
        early_config.stash[START] = start(
            early_config, watch_launches=watch_launches, watch_ending=watch_ending
        )
    with ExitStack() as stack:
        if isolated:
            from ._isolation import conftests_on_trial

            stack.enter_context(conftests_on_trial(early_config))
        outcome = yield
    if outcome.excinfo and (isolated or records):
        _report_failed_start(early_config, outcome)


def _report_failed_start(config: pytest.Config, outcome: Any) -> None:
    """A conftest.py has ended the run, and earlier passes must not stand for it."""
    from ._isolation import FatalConftest
    from ._session.startup import early_end, import_failure, record_failed_start

    vars(config.option).update(vars(config.known_args_namespace))
    info, error = SessionInfo(config), outcome.excinfo[1]
    try:
        if isinstance(error, FatalConftest):
            report = error.report(info.root)
            lines = record_failed_start(info, report, pytest.ExitCode.TESTS_FAILED)
            print(f"gpumatrix: {report.nodeid} {report.longrepr}", *lines, sep="\n", file=sys.stderr)
            outcome.force_exception(SystemExit(int(pytest.ExitCode.TESTS_FAILED)))
        elif not isinstance(error, KeyboardInterrupt):
            failure = import_failure(error, info.root) or early_end(f"{type(error).__name__}: {error}")
            for line in record_failed_start(info, failure, pytest.ExitCode.USAGE_ERROR):
                print(line, file=sys.stderr)
    except pytest.UsageError as problem:
        print(f"ERROR: {problem}", file=sys.stderr)


def _take_over_n(args: list[str]) -> None:
    """Under isolation `-n` is ours, whether or not xdist is installed."""
    for position, word in enumerate(args):
        if word == "--":
            break
        if found := re.fullmatch(r"(?:-n|--numprocesses)=?(\d+|auto|logical)?", word):
            args[position] = "--gpumatrix-workers" + (f"={found[1]}" if found[1] else "")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    option = config.option
    # An `-n` that xdist has read all the same: in `-vn2`, or from a file of arguments.
    if asks_for_isolation(option) and getattr(option, "numprocesses", None):
        option.gpumatrix_workers, option.numprocesses = str(option.numprocesses), 0
    outcome = yield
    if option.gpumatrix_record is not None and not option.collectonly and not _is_worker(config):
        from ._session.startup import record_early_end

        if not outcome.excinfo:
            record_early_end(config, outcome.get_result())
        elif not isinstance(outcome.excinfo[1], (pytest.UsageError, KeyboardInterrupt)):
            record_early_end(config, pytest.ExitCode.INTERNAL_ERROR)


def _is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput") or config.pluginmanager.has_plugin("gpumatrix-worker")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    names.register(config)
    info = SessionInfo(config)
    planner = config.stash[PLANNER] = Planner(info)
    config.pluginmanager.register(planner, "gpumatrix-planner")
    if notes := config.pluginmanager.get_plugin("gpumatrix-progress"):
        notes.join(planner)
    if worker := config.pluginmanager.get_plugin("gpumatrix-worker"):
        worker.join(planner)
    elif info.isolated:
        from ._isolation import Supervisor

        config.pluginmanager.register(Supervisor(planner), "gpumatrix-supervisor")
    elif hasattr(config, "workerinput") or info.uses_xdist:
        from ._session.xdist import join_xdist

        join_xdist(planner)
    info.verify_profile()


@pytest.fixture
def gpu(request: pytest.FixtureRequest) -> Gpu:
    """The NVIDIA GPU that this test runs on: `name`, `cc`, `arch`, `device`. Without one it is skipped."""
    return request.config.stash[PLANNER].observer.give_gpu(request.node)

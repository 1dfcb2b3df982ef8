"""The entry point that pytest loads. It imports little until a run turns out to need more."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from ._session import PLANNER, Planner, SessionInfo, asks_for_isolation, names

if TYPE_CHECKING:
    from ._api import Gpu


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gpumatrix", "GPU hardware requirements and run records").addoption
    add("--gpumatrix-record", metavar="DIR", help="write a run record into DIR")
    add("--gpumatrix-stack", metavar="NAME", default="here", help="the record's label (default: here)")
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
    with ExitStack() as guards:
        if any(re.match(r"--gpumatrix-(isolate|timeout|emulate)(=|$)", word) for word in args):
            _take_over_n(args)
            if not early_config.pluginmanager.has_plugin("gpumatrix-worker"):
                from ._isolation import exits_are_failures

                guards.enter_context(exits_are_failures())
        yield


def _take_over_n(args: list[str]) -> None:
    """Under isolation `-n` is ours, whether or not xdist is installed."""
    for position, word in enumerate(args):
        if word == "--":
            break
        if found := re.fullmatch(r"(?:-n|--numprocesses)=?(\d+|auto|logical)?", word):
            args[position] = "--gpumatrix-workers" + (f"={found[1]}" if found[1] else "")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    """An `-n` that xdist has read all the same: in `-vn2`, or from a file of arguments."""
    option = config.option
    if asks_for_isolation(config) and getattr(option, "numprocesses", None):
        option.gpumatrix_workers, option.numprocesses = str(option.numprocesses), 0
    yield


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    names.register(config)
    info = SessionInfo(config)
    planner = config.stash[PLANNER] = Planner(info)
    config.pluginmanager.register(planner, "gpumatrix-planner")
    if worker := config.pluginmanager.get_plugin("gpumatrix-worker"):
        worker.join(planner)
    elif info.isolated:
        from ._isolation import Supervisor

        config.pluginmanager.register(Supervisor(planner), "gpumatrix-supervisor")
    elif hasattr(config, "workerinput") or info.uses_xdist:
        from ._session import join_xdist

        join_xdist(planner)
    info.verify_profile()


@pytest.fixture
def gpu(request: pytest.FixtureRequest) -> Gpu:
    """The NVIDIA GPU that this test runs on: `name`, `cc`, `arch`, `device`. Without one it is skipped."""
    return request.config.stash[PLANNER].observer.give_gpu(request.node)

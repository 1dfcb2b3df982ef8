"""Gives a pytest that runs tests itself what a process can only get as it starts: a watcher, and the library.

The watcher is its parent, which sees a crash. The preloaded library counts launches and keeps managed memory
away.
"""

from __future__ import annotations

import base64
import os
import pickle
import sys
from pathlib import Path

import pytest

from .._core.hardware import ProbeResult, View, probe
from .._emulation import (
    EmulationError,
    Watch,
    diverts_managed_memory,
    forbids_managed_memory,
    under_profile,
)
from .._session import Start, find_profile
from .endings import record_ending
from .progress import ProgressNotes
from .watcher import Ending, new_progress_file, watch_fork, watch_restart, why_no_fork

_HANDED_OVER = "GPUMATRIX_RESTARTED"


def start(config: pytest.Config, *, watch_launches: bool, watch_ending: bool) -> Start:
    """It returns in the process that is to run the tests, which may be a new one."""
    if handed_over := os.environ.pop(_HANDED_OVER, None):
        begun: Start = pickle.loads(base64.b64decode(handed_over))
    else:
        begun = _start_over(config, watch_launches=watch_launches, watch_ending=watch_ending)
    if begun.progress:
        notes = ProgressNotes(begun.progress)
        config.pluginmanager.register(notes)
        config.add_cleanup(notes.close)
    elif begun.watch:
        config.add_cleanup(begun.watch.close)
    return begun


def _start_over(config: pytest.Config, *, watch_launches: bool, watch_ending: bool) -> Start:
    is_main = _is_main_program(config)
    if config.known_args_namespace.gpumatrix_simulate is not None:
        begun, environment = Start(), _with_simulated_card(config, is_main=is_main)
    else:
        begun, environment = _with_library(is_main=is_main, watch_launches=watch_launches)

    def on_end(ending: Ending) -> bool:
        try:
            return record_ending(config, ending, begun.watch or Watch.current(), is_main=is_main)
        finally:
            if begun.watch:
                begun.watch.close()

    if watch_ending:
        can_restart = is_main and sys.platform != "linux"
        try:
            if not can_restart and (problem := why_no_fork()):
                raise OSError(problem)
            progress = new_progress_file()
            if can_restart:
                watch_restart(
                    _handing_over(begun._replace(progress=progress), dict(os.environ)), progress, on_end
                )
            watch_fork(progress, on_end)
            begun = begun._replace(progress=progress)
        except OSError as error:
            begun = begun._replace(no_watcher=str(error))
    if environment:
        command = Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]
        sys.stdout.flush()
        os.execve(
            sys.executable, [sys.executable, *map(os.fsdecode, command)], _handing_over(begun, environment)
        )
    return begun


def _with_library(*, is_main: bool, watch_launches: bool) -> tuple[Start, dict[str, str] | None]:
    """The environment to start over with, if that is needed and can be done."""
    lacks_guard = forbids_managed_memory() and not diverts_managed_memory()
    # Under another run's watch it needs one of its own, to tell its processes from that run's.
    if not lacks_guard and not (watch_launches and (is_main or Watch.current() is None)):
        return Start(), None
    if sys.platform != "linux":
        return Start(no_library="a library can be preloaded only on Linux and WSL"), None
    if not is_main:
        return Start(no_library="pytest was called by another program; add --gpumatrix-isolate"), None
    probed, watch = ProbeResult(probe(), View.current()), None
    if probed.machine.driver.state != "ok":
        return Start(probed), None
    try:
        watch = Watch.start()
        return Start(probed, watch), under_profile(None, os.environ, watch)
    except (EmulationError, OSError) as error:
        if watch:
            watch.close()
        return Start(probed, no_library=str(error)), None


def _with_simulated_card(config: pytest.Config, *, is_main: bool) -> dict[str, str] | None:
    """The supervisor gets the card too, since it loads the top conftest.py files, which may ask for one."""
    from .._simulation import obstacle, simulating

    profile = find_profile(config.known_args_namespace)
    assert profile
    if problem := obstacle(sys.executable):
        raise pytest.UsageError(f"gpumatrix: {problem}")
    try:
        return simulating(profile, os.environ) if is_main else None
    except EmulationError as error:
        raise pytest.UsageError(f"gpumatrix: {error}") from None


def _handing_over(begun: Start, environment: dict[str, str]) -> dict[str, str]:
    return {**environment, _HANDED_OVER: base64.b64encode(pickle.dumps(begun)).decode()}


def _is_main_program(config: pytest.Config) -> bool:
    """Starting any other program over would repeat whatever it did before it called pytest."""
    main = sys.modules["__main__"]
    module = getattr(getattr(main, "__spec__", None), "name", "")
    is_pytest = module == "pytest.__main__" or Path(sys.argv[0]).name in ("pytest", "py.test", "pytest.exe")
    invocation = config.invocation_params
    is_first_run = list(invocation.args) == sys.argv[1:] and not invocation.plugins
    return is_pytest and is_first_run and "--gpumatrix-context" not in " ".join(sys.argv)

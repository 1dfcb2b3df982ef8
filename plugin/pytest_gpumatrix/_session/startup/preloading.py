"""Brings the preloaded library into a native run, to count launches and to keep managed memory away.

A library can only be preloaded as a process starts. So a pytest that runs tests itself starts over, once.
"""

from __future__ import annotations

import base64
import os
import pickle
import sys
from pathlib import Path

import pytest

from ..._core.hardware import ProbeResult, View, probe
from ..._emulation import (
    EmulationError,
    Watch,
    diverts_managed_memory,
    forbids_managed_memory,
    under_profile,
)
from ..session_info import Preloading

_HANDED_OVER = "GPUMATRIX_RESTARTED"


def preload(config: pytest.Config, *, watch_launches: bool) -> Preloading:
    """Does not return where the process starts over."""
    if handed_over := os.environ.pop(_HANDED_OVER, None):
        done: Preloading = pickle.loads(base64.b64decode(handed_over))
        if done.watch:
            config.add_cleanup(done.watch.close)
        return done
    lacks_guard = forbids_managed_memory() and not diverts_managed_memory()
    if not lacks_guard and not (watch_launches and Watch.current() is None):
        return Preloading()
    if sys.platform != "linux":
        return Preloading(problem="a library can be preloaded only on Linux and WSL")
    if not _is_main_program(config):
        return Preloading(problem="pytest was called by another program; add --gpumatrix-isolate")
    probed = ProbeResult(probe(), View.current())
    if probed.machine.driver.state != "ok":
        return Preloading(probed)
    try:
        with Watch.start() as watch:
            environment = under_profile(None, os.environ, watch)
            environment[_HANDED_OVER] = base64.b64encode(pickle.dumps(Preloading(probed, watch))).decode()
            command = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
            sys.stdout.flush()
            os.execve(sys.executable, [sys.executable, *map(os.fsdecode, command[1:])], environment)
    except (EmulationError, OSError) as error:
        return Preloading(probed, problem=str(error))


def _is_main_program(config: pytest.Config) -> bool:
    """Starting any other program over would repeat whatever it did before it called pytest."""
    main = sys.modules["__main__"]
    module = getattr(getattr(main, "__spec__", None), "name", "")
    is_pytest = module == "pytest.__main__" or Path(sys.argv[0]).name in ("pytest", "py.test")
    invocation = config.invocation_params
    is_first_run = list(invocation.args) == sys.argv[1:] and not invocation.plugins
    return is_pytest and is_first_run and "--gpumatrix-context" not in " ".join(sys.argv)

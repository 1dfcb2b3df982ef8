import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_gpumatrix._core.records.reader import read_record
from tests.support.processes import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

SPAWNS_AND_HANGS = """
import ctypes, os, signal, subprocess
def test_first(): pass
def test_hangs():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    daemon = subprocess.check_output("setsid sleep 100 >/dev/null 2>&1 & echo $!", shell=True, text=True)
    with open("draft", "w") as file:
        print(os.getpid(), subprocess.Popen(["sleep", "100"]).pid, daemon, file=file)
    os.rename("draft", "pids")
    ctypes.PyDLL(None).sleep(100)
"""


def survivors(folder):
    return [pid for pid in (folder / "pids").read_text().split() if Path("/proc", pid).exists()]


def test_a_hang_ends_the_whole_tree(run, pytester):
    assert run(SPAWNS_AND_HANGS, "--gpumatrix-timeout=2").outcomes["test_hangs"] == "hung"
    assert survivors(pytester.path) == []


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_ending_the_supervisor_ends_the_tree_and_keeps_finished_results(lean_pytester, blow):
    lean_pytester.makepyfile(test_it=SPAWNS_AND_HANGS)
    folder = lean_pytester.path
    supervisor = subprocess.Popen(
        [sys.executable, "-m", "pytest", "--gpumatrix-isolate", "--gpumatrix-record=records"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    try:
        assert eventually(
            lambda: (folder / "pids").exists() and "passed" in next(folder.glob("records/*")).read_text()
        )
        supervisor.send_signal(getattr(signal, blow))
        assert supervisor.wait(30) != 0
    finally:
        supervisor.kill()
    assert eventually(lambda: not survivors(folder))
    record = read_record(next(folder.glob("records/*")))
    assert [(result.check, result.outcome) for result in record.results] == [
        ("test_it.py::test_first", "passed")
    ]

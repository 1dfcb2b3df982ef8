"""A recorded pytest without workers has a parent, which records how it ended."""

import os
import signal
import subprocess
import sys
import time

import pytest

from pytest_gpumatrix._core.records import read_record

TWO = "import atexit, os, sys\ndef test_first(): pass\ndef test_last(): {}\n"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks a watcher")


@posix_only
@pytest.mark.parametrize(
    ("death", "last", "status"), [("os.abort", "crashed", -signal.SIGABRT), ("os._exit, 3", "other", 3)]
)
def test_a_death_at_exit_spoils_every_pass(run, death, last, status):
    ran = run(TWO.format(f"atexit.register({death})"))
    assert (ran.outcomes, ran.status) == ({"test_first": "other", "test_last": last}, status)


def test_leaving_with_status_0_by_another_call_is_a_good_end(run):
    assert set(run(TWO.format("atexit.register(os._exit, 0)")).outcomes.values()) == {"passed"}


@pytest.mark.parametrize(
    ("file", "death", "options", "collector"),
    [
        ("test_it", "os._exit(0)", (), "test_it.py"),
        ("test_it", "sys.exit(0)", (), "test_it.py"),
        ("conftest", "os._exit(0)", (), "conftest.py"),
        ("test_it", "os._exit(0)", ("-p", "xdist", "-n1", "--max-worker-restart=0"), "conftest.py"),
    ],
)
def test_a_death_at_import_is_recorded(run, pytester, file, death, options, collector):
    pytester.makepyfile(**{"test_it": "def test_it(): pass", file: f"import os, sys; {death}"})
    ran = run(None, *options)
    assert ran.status != 0
    assert ran.record.collectors == {collector} == {result.check for result in ran.record.results}
    is_collection_error = death == "sys.exit(0)" and pytest.version_tuple < (8,)
    assert ran[collector].outcome == (
        "skipped" if options else "failed" if is_collection_error else "crashed"
    )


@pytest.mark.parametrize("options", [(), ("--gpumatrix-isolate",)], ids=["plain", "isolated"])
@pytest.mark.parametrize(
    "conftest",
    [
        "import pytest; pytest.importorskip('absent')",
        "pytest_plugins = ['absent']",
        "def pytest_configure(): import absent",
        "def pytest_collection_modifyitems(): import absent",
        "import pytest\n@pytest.fixture(autouse=True)\ndef leave(): pytest.exit('not on this card', 1)",
    ],
)
def test_a_run_that_a_hook_ends_is_an_attempt(run, pytester, conftest, options):
    pytester.makeconftest(conftest)
    record = run("def test_it(): pass", *options).record
    blocked = [(result.outcome, result.no_answer) for result in record.results]
    assert blocked == [("skipped", "death")] or (not blocked and record.end.exit_status == 3)


@pytest.mark.parametrize("option", ["--no-such-option", "--markers"])
def test_a_run_that_never_meant_to_test_writes_no_record(run, option):
    assert run("def test_it(): pass", option).files == []


@linux_only
@pytest.mark.parametrize(
    ("before", "body", "outcome"),
    [
        ("", "pass", "passed"),
        ("", "atexit.register(os.abort)", "crashed"),
        ("threading.Timer(0.01, threading.main_thread().join).start()", "pass", "skipped"),
    ],
    ids=["well", "crash", "threads"],
)
def test_a_program_that_calls_pytest_is_watched_too_or_proves_nothing(lean_pytester, before, body, outcome):
    lean_pytester.makepyfile(test_it=TWO.format(body))
    script = f"import pytest, threading\n{before}\nprint('got', int(pytest.main(['--gpumatrix-record=r'])))"
    output = lean_pytester.runpython_c(script).stdout.str()
    [file] = (lean_pytester.path / "r").iterdir()
    assert (read_record(file).results[-1].outcome, output.count("got 0")) == (outcome, 1)


@posix_only
@pytest.mark.parametrize(("name", "to_group"), [("SIGINT", 0), ("SIGINT", 1), ("SIGTERM", 0), ("SIGKILL", 0)])
def test_a_signal_reaches_the_tests_once_and_is_no_crash(lean_pytester, name, to_group):
    lean_pytester.makepyfile(
        test_it="""
        import os, pathlib, time, pytest
        @pytest.fixture
        def slow_to_end():
            yield
            time.sleep(0.6)
            pathlib.Path("torn-down").touch()
        def test_first(): pass
        def test_waits(slow_to_end):
            pathlib.Path("draft").write_text(str(os.getpid()))
            os.rename("draft", "pid")
            time.sleep(100)
        """
    )
    folder, number = lean_pytester.path, getattr(signal, name)
    command = [sys.executable, "-m", "pytest", "--gpumatrix-record=r"]
    with subprocess.Popen(
        command,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        while not (folder / "pid").exists():
            assert process.poll() is None
            time.sleep(0.02)
        (os.killpg if to_group else os.kill)(process.pid, number)
    assert process.returncode == (2 if name == "SIGINT" else -number)
    assert (folder / "torn-down").exists() == (name == "SIGINT")
    [file] = (folder / "r").iterdir()
    assert [result.outcome for result in read_record(file).results] == ["passed"]
    give_up = time.monotonic() + 20
    while "Z" not in (state := _state((folder / "pid").read_text())) and state:
        assert time.monotonic() < give_up
        time.sleep(0.02)


def _state(pid):
    return subprocess.run(
        ["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False
    ).stdout

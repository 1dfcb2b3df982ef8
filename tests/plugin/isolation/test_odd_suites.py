"""Suites that get in the supervisor's way. These run on every OS."""

import pytest

from tests.support.processes import eventually, is_running


def test_deaths_that_every_os_knows(run, pytester):
    source = """
        import ctypes, faulthandler, os, re, subprocess, sys
        def test_segfault(): faulthandler._sigsegv()
        def test_abort(): os.abort()
        def test_exit(): ctypes.CDLL("ucrtbase" if os.name == "nt" else None).exit(0)
        def test_hang():
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
            with open("child", "w") as file: print(child.pid, file=file)
            re.match("(a*)*b", "a" * 99)  # keeps the GIL
        def test_after(): pass
    """
    ran = run(source, "--gpumatrix-timeout=2")
    crashes = dict.fromkeys(["test_segfault", "test_abort", "test_exit"], "crashed")
    assert ran.outcomes == {**crashes, "test_hang": "hung", "test_after": "passed"}
    for name in ("test_segfault", "test_abort", "test_hang"):
        assert f"in {name}" in ran[name].detail
    assert eventually(lambda: not is_running(int((pytester.path / "child").read_text())))


def test_imports_neither_hide_a_hang_nor_make_one(run):
    source = """
        import importlib.util, os, time
        def test_frozen_clock(monkeypatch):
            sleep = time.sleep
            monkeypatch.setattr(time, "monotonic", lambda: 2e9)
            monkeypatch.setattr(os, "getpid", lambda: 1)
            import colorsys
            sleep(0.6)
        def test_polls_for_a_module():
            while True:
                try: import not_there
                except ImportError: time.sleep(0.01)
    """
    ran = run(source, "--gpumatrix-timeout=1.5")
    assert ran.outcomes == {"test_frozen_clock": "passed", "test_polls_for_a_module": "hung"}
    assert "in test_polls_for_a_module" in ran["test_polls_for_a_module"].detail


def test_a_session_that_fails_itself_in_a_worker_fails_the_run(run, pytester):
    pytester.makeconftest("""
        def pytest_runtest_call(item): item.session.leaked = True
        def pytest_sessionfinish(session):
            if hasattr(session, "leaked"): session.exitstatus = 1
    """)
    ran = run("def test_it(): pass", "--gpumatrix-isolate")
    assert (ran.status, "ended a worker's session with status 1" in ran.output) == (1, True)
    assert ran.outcomes == {"test_it": "other"}


def test_a_death_between_two_tests_is_the_first_ones_fault(run, pytester):
    pytester.makeconftest("""
        import os, pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_protocol(item):
            yield
            if item.name == "test_a": os._exit(0)
    """)
    ran = run("def test_a(): pass\ndef test_b(): pass", "--gpumatrix-isolate")
    assert (ran.status, ran.outcomes) == (1, {"test_a": "crashed", "test_b": "passed"})
    assert "exited with status 0 between two tests" in ran.output


def test_a_death_is_recorded_where_a_plugin_holds_reports_back(run, pytester):
    """As pytest-rerunfailures does."""
    pytester.makeconftest("""
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item, nextitem): return runtestprotocol(item, False, nextitem)
    """)
    source = "import os\ndef test_it(request): request.addfinalizer(lambda: os._exit(0))"
    assert run(source, "--gpumatrix-isolate").outcomes == {"test_it": "crashed"}


def test_a_test_can_stop_the_session(run):
    source = "def test_a(request): request.session.shouldstop = 'enough'\ndef test_b(): pass"
    ran = run(source, "--gpumatrix-isolate", "-p", "no:debugging")
    assert (ran.status, ran.outcomes) == (pytest.ExitCode.INTERRUPTED, {"test_a": "passed"})


def test_an_error_of_collection_under_x_is_recorded(run, pytester):
    pytester.makepyfile(test_a="from os import not_there")
    ran = run("def test_it(): pass", "--gpumatrix-isolate", "-x")
    assert (ran.status != 0, ran.outcomes) == (True, {"test_a.py": "failed"})

"""Failures that no test's report shows must reach the record all the same."""

import os

import pytest

from pytest_gpumatrix._isolation import launch

FEATURES = """
import atexit, faulthandler, pytest
@pytest.mark.feature("a")
def test_cause(): atexit.register(faulthandler._sigsegv)
def test_plain(): pass
@pytest.mark.feature("b")
def test_last(): pass
def test_skipped(): pytest.skip()
"""


def test_a_death_after_the_last_test_leaves_no_pass_of_that_worker(run):
    ran = run(FEATURES, "--gpumatrix-isolate")
    expected = {
        "test_cause": "other",
        "test_plain": "other",
        "test_last": "crashed",
        "test_skipped": "other",
    }
    assert (ran.status, ran.outcomes) == (1, expected)
    assert "did not end well" in ran["test_cause"].reason


@pytest.mark.parametrize(
    "death", ["os._exit(0)", "atexit.register(os.abort)", "atexit.register(os._exit, 1)"]
)
def test_so_does_one_in_a_worker_of_xdist(run, pytester, death):
    pytester.makeconftest(f"""
        import atexit, os
        def pytest_sessionfinish(session):
            if hasattr(session.config, "workerinput"): {death}
    """)
    ran = run("def test_it(): pass", "-p", "xdist", "-n1", "--max-worker-restart=0")
    assert (ran.status, ran.outcomes) == (1, {"test_it": "crashed"})


def test_the_error_is_only_what_ended_the_test(run):
    source = """
        import os
        def test_dies(): print("Network is unreachable"); os._exit(3)
        def test_raises():
            try: raise OSError("Network is unreachable")
            except OSError: raise ValueError("wrong")
    """
    results = run(source, "--gpumatrix-isolate").record.results
    assert [result.error for result in results] == ["exited with status 3", "ValueError: wrong"]
    assert all("unreachable" in result.detail for result in results)


@pytest.mark.parametrize(
    "source",
    [
        "os._exit(0)",
        "def pytest_report_header(): faulthandler._sigsegv()",
        # Only in a worker that collects, as under a profile or on one card.
        "def pytest_collection_modifyitems(): os._exit(0)",
        pytest.param("ctypes.CDLL(None).exit(0)", marks=pytest.mark.skipif(os.name == "nt", reason="POSIX")),
    ],
)
def test_a_death_in_the_top_conftest_is_recorded(run, pytester, source):
    pytester.makeconftest(f"import ctypes, faulthandler, os\n{source}")
    ran = run("def test_it(): pass", "--gpumatrix-isolate")
    assert (ran.status, ran.outcomes, ran.record.end.exit_status) == (1, {"conftest.py": "crashed"}, 1)
    assert "conftest.py" in ran.output


def test_so_is_a_hang(run, pytester):
    pytester.makepyfile(quick=f"import {launch.__name__} as launch; launch._LEAST_IMPORT_SECONDS = 1")
    pytester.mkdir("tests").joinpath("conftest.py").write_text("import time\ntime.sleep(100)")
    ran = run("def test_it(): pass", "-p", "quick", "--gpumatrix-timeout=3")
    assert (ran.status, ran.outcomes) == (1, {"tests/conftest.py": "hung"})


@pytest.mark.parametrize("options", [(), ("--gpumatrix-isolate",)])
def test_and_a_conftest_that_does_not_import(run, pytester, options):
    pytester.makeconftest("from os import not_there")
    ran = run("def test_it(): pass", *options)
    assert (ran.status, ran.outcomes) == (pytest.ExitCode.USAGE_ERROR, {"conftest.py": "failed"})
    assert "not_there" in ran["conftest.py"].reason


#: The three ways in which plugins repeat a test, as flaky, pytest-rerunfailures and pytest-retry do.
RETRIES = """
import pytest
from _pytest.runner import runtestprotocol

def pytest_runtest_protocol(item, nextitem):
    if item.name != "test_inside_the_report":
        for report in runtestprotocol(item, False, nextitem):
            if report.failed and item.name == "test_logged":
                report.outcome = "rerun"
            if not report.failed:
                item.ihook.pytest_runtest_logreport(report=report)
        return bool(runtestprotocol(item, True, nextitem))

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and item.name == "test_inside_the_report":
        report.outcome = "retried"
        item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_teardown(item=item, nextitem=None)
        item._initrequest()
        item.ihook.pytest_runtest_setup(item=item)
        item.ihook.pytest_runtest_call(item=item)
        report.outcome, report.longrepr = "passed", None
"""


@pytest.mark.parametrize("options", [(), ("--gpumatrix-isolate",)])
def test_a_pass_on_retry_is_recorded_with_its_failure(run, pytester, options):
    pytester.makeconftest(RETRIES)
    names = ["test_hidden", "test_logged", "test_inside_the_report"]
    source = "seen = set()\ndef once(n):\n    if n not in seen: seen.add(n); raise OSError('first')\n"
    ran = run(source + "".join(f"def {name}(): once({name!r})\n" for name in names), *options)
    results = [(r.check.partition("::")[2], r.outcome, r.reason) for r in ran.record.results]
    assert results == [
        (name, *end) for name in names for end in [("failed", "OSError: first"), ("passed", "")]
    ]


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_a_failed_subtest_fails_its_test_on_the_terminal(run):
    ran = run("def test_it(subtests):\n    with subtests.test(): assert 0", "--gpumatrix-isolate", "-v")
    assert (ran.outcomes, "PASSED" in ran.output) == ({"test_it": "failed"}, False)


def test_pytest_cov_sees_what_each_worker_ran(run, pytester):
    pytest.importorskip("pytest_cov")
    pytester.makeconftest("")
    pytester.makepyfile(library="def a():\n    return 1\ndef b():\n    return 2\ndef c():\n    return 3")
    source = "import library\ndef test_a(): library.a()\ndef test_b(): library.b()"
    ran = run(
        source, "--gpumatrix-isolate", "-n2", "-p", "pytest_cov", "--cov=library", "--cov-fail-under=80"
    )
    ran.process.stdout.fnmatch_lines(["library.py * 6 * 1 * 83%"])
    assert ran.status == 0

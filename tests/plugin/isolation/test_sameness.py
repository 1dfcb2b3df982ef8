"""An isolated run looks and behaves like a plain one."""

import re
from xml.etree import ElementTree

import pytest

SUITE = """
import logging, sys, warnings, pytest
@pytest.fixture(scope="session")
def shared():
    print("session set-up")
    yield
    print("session teardown")
def test_prints(shared, tmp_path, record_property):
    record_property("colour", "red")
    print("to stdout"); print("to stderr", file=sys.stderr); logging.warning("to the log")
    assert [1, 2] == [1, 3]
def test_captures(capfd): print("é"); assert capfd.readouterr().out.strip() == "é"
def test_warns(): warnings.warn("old", DeprecationWarning)
def test_skips(): pytest.skip("not today")
@pytest.mark.xfail(reason="known")
def test_xfails(): assert False
def test_exits(): sys.exit(0)
def test_last(shared): assert False
"""


def shown(result):
    may_differ = r"gpumatrix: .*\n|collecting \.\.\. | in [\d.]+s|(tmp_path|record_property) = .*"
    text = re.sub(may_differ, "", str(result.stdout))
    return result.ret, re.sub("==+", "==", text).strip()


@pytest.mark.parametrize("options", ["-rA", "-v -x", "-q -k prints", "-k nothing", "--maxfail=2"])
def test_the_output_is_the_same(lean_pytester, options):
    lean_pytester.makepyfile(test_it=SUITE)
    plain = lean_pytester.runpytest_subprocess(*options.split())
    assert shown(lean_pytester.runpytest_subprocess(*options.split(), "--gpumatrix-isolate")) == shown(plain)


def test_output_that_is_not_captured_is_shown(lean_pytester):
    lean_pytester.makepyfile(test_it=SUITE)
    result = lean_pytester.runpytest_subprocess("--gpumatrix-isolate", "-s", "--tb=no")
    assert [str(result.stdout).count(text) for text in ("to stdout", "session set-up")] == [1, 1]
    assert "to stderr" in str(result.stderr)


def test_junit_and_last_failed_know_of_a_crash(lean_pytester):
    lean_pytester.makepyfile(test_it=SUITE + "def test_dies(): import os; os._exit(0)")
    lean_pytester.runpytest_subprocess("--gpumatrix-isolate", "--junitxml=report.xml", "-n", "2")
    cases = {case.get("name"): case for case in ElementTree.parse("report.xml").iter("testcase")}
    assert len(cases) == 8
    assert "exited with status 0" in cases["test_dies"].find("failure").get("message")
    assert cases["test_prints"].find("properties/property").get("value") == "red"
    again = lean_pytester.runpytest_subprocess("--gpumatrix-isolate", "--lf").parseoutcomes()
    assert (again["failed"], again.get("passed")) == (4, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("missing.py", "file or directory not found: missing.py"),
        ("--pdb", "debugger"),
        ("-n many", "number of workers"),
        ("--gpumatrix-timeout=0", "number of seconds"),
    ],
)
def test_usage_errors_stay_usage_errors(run, options, message):
    ran = run(SUITE, "--gpumatrix-isolate", *options.split())
    assert (ran.status, message in ran.output) == (pytest.ExitCode.USAGE_ERROR, True)


def test_pytest_exit_ends_the_run(run):
    ran = run(
        "import pytest\ndef test_a(): pytest.exit('enough', 7)\ndef test_b(): pass", "--gpumatrix-isolate"
    )
    assert (ran.status, ran.outcomes) == (7, {"test_a": "other"})

import subprocess
import sys

import pytest

from tests.support.projects import SMALL_SITE


@pytest.fixture(autouse=True)
def _noxfile(project):
    project.write("noxfile.py", "import gpumatrix.nox\ngpumatrix.nox.add_sessions()")
    project.write("tests/test_a.py", "def test_good(): pass\ndef test_bad(): assert False")


def nox(*words):
    command = [sys.executable, "-m", "nox", *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def test_a_plain_nox_fails_with_its_checks_and_ends_with_the_table(project):
    project.configure(SMALL_SITE + "tests = ['tests']\n[stacks.a]\ninherit = true")
    run = nox()
    assert run.returncode == 1
    assert "index.html" in run.stdout
    assert project.table() == {("a", "test_good"): "works", ("a", "test_bad"): "fails"}


def test_a_session_runs_one_stack_and_takes_our_options_and_pytest_s(project, monkeypatch):
    monkeypatch.delenv("PIP_FIND_LINKS")
    project.wheel("lib", "1")
    stacks = "".join(f"[stacks.'{name}']\npackages = ['lib']\n" for name in ("a.b", "a-b", "a_b"))
    project.configure(f"{SMALL_SITE}tests = ['tests']\n{stacks}")
    run = nox("-s", "stack(a-b)", "--", "-k", "good", "--wheelhouse", project.wheels, "--note", "good")
    assert run.returncode == 0, run.stdout
    assert [(record.run.stack.name, record.run.note) for record in project.records()] == [("a-b", "good")]


@pytest.mark.parametrize(
    ("config", "message"), [("stack = 1", "unknown key 'stack'"), ("", "needs a real GPU")]
)
def test_bad_input_exits_2_without_a_traceback(project, config, message):
    project.configure(config)
    run = nox("-s", "emulate")
    assert run.returncode == 2
    assert message in run.stdout
    assert "Traceback" not in run.stdout

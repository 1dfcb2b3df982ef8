import os
import random
import signal
import sys
import time

import pytest

from gpumatrix._execution.stacks.uv import Uv
from tests.support.driver import H100, P40
from tests.support.projects import SMALL_SITE

SUITE = """
import os, time, pytest

@pytest.mark.parametrize("n", range(4))
def test_step(n):
    with open("ran.log", "a") as log:
        print(n, file=log)
    while os.path.exists(f"hold-{n}"):
        with open("holding", "w") as file:
            print(os.getpid(), file=file)
        time.sleep(0.05)
    assert not os.path.exists(f"fail-{n}")
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


@pytest.fixture(autouse=True)
def _suite(project):
    project.write("tests/test_steps.py", SUITE)
    project.configure(SMALL_SITE + "tests = ['tests']")


def ran(project):
    """The steps that ran since the last look."""
    log = project.root / "ran.log"
    steps = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return "".join(steps)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_only_what_is_missing_runs_and_earlier_failures_still_count(project):
    project.write("fail-1", "")
    assert project.command("run", "--here", "--", "-x") == 1
    assert ran(project) == "01"
    assert project.command("run", "--here", "--resume", "--", "-k", "not 3") == 1
    assert ran(project) == "2"
    assert project.command("run", "--here", "--resume") == 1
    assert ran(project) == "3"

    assert project.command("run", "--here", "--resume") == 1
    assert "nothing left to do" in project.output
    assert "The table is up to date" in project.output
    assert "test session starts" not in project.output
    assert [project.table()["here", f"test_step[{n}]"] for n in range(4)] == [
        "works",
        "fails",
        "works",
        "works",
    ]

    max(project.records_folder.iterdir(), key=os.path.getmtime).unlink()
    project.command("run", "--here", "--resume")
    assert ran(project) == "3"


def test_a_check_that_the_machine_spoilt_is_still_missing(project):
    fault = "if os.path.exists('full') and n == 1: raise OSError(28, 'No space left on device')"
    project.write("tests/test_steps.py", f"{SUITE}    {fault}")
    full = project.write("full", "")
    assert project.command("run", "--here") == 1
    full.unlink()
    assert project.command("run", "--here", "--resume") == 0
    assert ran(project) == "0123" + "1"


def test_other_hardware_or_another_suite_runs_again(project, cards):
    words = ("run", "--here", "--resume", "--", "tests/test_steps.py::test_step[0]")
    for card, addition in ((P40, ""), (H100, ""), (H100, "# edited")):
        cards(card)
        project.write("tests/test_steps.py", SUITE + addition)
        assert project.command(*words) == 0
        assert ran(project) == "0"


def test_a_folder_as_an_options_value_is_no_choice_of_tests(project):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--model')")
    project.write("small/config.json", "")
    project.write("large/config.json", "")
    for folder in ("small", "large"):
        project.command("run", "--here", "--resume", "--", "--model", folder)
        assert ran(project) == "0123"


def test_a_changed_env_or_option_runs_again(project):
    stack = f"tests = ['tests']\n[stacks.s]\ninterpreter = '{sys.executable}'\n"
    words = ("run", "--resume", "--", "tests/test_steps.py::test_step[0]")
    project.configure(stack)
    assert (project.command(*words, "--setup-only"), ran(project)) == (0, "")
    assert (project.command(*words), ran(project)) == (0, "0")
    project.configure(stack + "env = { MODE = 'other' }")
    assert (project.command(*words), ran(project)) == (0, "0")
    assert (project.command(*words), ran(project)) == (0, "")


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(project, how):
    hold, holding = project.write("hold-2", ""), project.root / "holding"
    pids = []
    with project.start("run", "--here") as run:
        wait_until(lambda: holding.exists() and (pids.extend(holding.read_text().split()) or pids))
        run.send_signal(getattr(signal, how))
        output = run.communicate(timeout=60)[0]
    wait_until(lambda: not is_alive(int(pids[0])))
    assert [result.outcome for result in project.records()[0].results] == ["passed", "passed"]
    if how == "SIGINT":
        assert run.returncode == 1
        assert "--resume runs the rest" in output
        assert project.table()["here", "test_step[2]"] == "untested"

    hold.unlink()
    ran(project)
    assert project.command("run", "--here", "--resume") == 0
    assert ran(project) == "23"


@posix_only
def test_a_record_that_cannot_grow_ends_the_run_and_can_be_resumed(project):
    project.write(
        "tests/conftest.py",
        """
        import glob, os, resource, sys

        def pytest_runtest_logreport(report):
            if os.path.exists("full") and report.nodeid.endswith("[2]") and "-c" not in sys.argv[:1]:
                size = os.path.getsize(glob.glob(".gpumatrix/records/*")[0]) + 10
                resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
        """,
    )
    full = project.write("full", "")
    with project.start("run", "--here") as run:
        output = run.communicate()[0]
    assert run.returncode == 1
    assert "incomplete" in output
    assert [project.table()["here", f"test_step[{n}]"] for n in (1, 2)] == ["works", "untested"]
    full.unlink()
    assert project.command("run", "--here", "--resume") == 0
    assert set(project.table().values()) == {"works"}


def test_two_runs_at_once_share_one_environment_and_one_table(project):
    project.wheel("lib", "1")
    stacks = "[stacks.a]\npackages = ['lib']\n[stacks.b]\npackages = ['lib==1']"
    project.configure(f"{SMALL_SITE}tests = ['tests']\n{stacks}")
    runs = [project.start("run", "--stack", name) for name in "ab"]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert list(project.table().values()) == ["works"] * 8
    assert len(list(project.root.glob(".gpumatrix/envs/*/pyvenv.cfg"))) == 1


@pytest.mark.slow
@pytest.mark.stress
def test_a_run_killed_at_20_random_moments_gives_the_table_of_an_unbroken_one(project):
    project.write(
        "tests/test_steps.py",
        """
        import os, time, lib, pytest

        @pytest.mark.parametrize("n", range(40))
        def test_step(n):
            time.sleep(0.03)
            if n == 17:
                os._exit(0)
            if n % 11 == 5:
                pytest.skip("not here")
            assert n % 7 != int(lib.VERSION)
        """,
    )
    project.wheel("lib", "1")
    project.wheel("lib", "2")
    project.configure("tests = ['tests']\n[stacks.s]\nvary.lib = ['1', '2']")
    assert project.command("run") == 1
    unbroken = project.table()
    (project.root / ".gpumatrix").rename(project.root / "unbroken")

    def lines():
        return sum(file.read_bytes().count(b"\n") for file in project.records_folder.glob("*.jsonl"))

    chance = random.Random(0)
    for attempt in range(20):
        goal = lines() + chance.randint(1, 6)
        with project.start("run", "--resume") as run:
            if attempt < 6:  # while it resolves, installs and stages
                time.sleep(chance.uniform(0.2, 1.0))
            else:
                wait_until(lambda: lines() >= goal or run.poll() is not None)  # noqa: B023
                time.sleep(chance.uniform(0, 0.05))
            assert run.poll() is None
            run.kill()
    assert project.command("run", "--resume") == 1
    assert project.table() == unbroken
    assert set(unbroken.values()) == {"works", "fails", "crashes", "untested"}


def test_a_resumed_run_resolves_again_only_when_its_supply_has_changed(project, monkeypatch):
    project.wheel("lib", "1")
    project.configure("tests = ['tests']\n[stacks.s]\npackages = ['lib']")
    assert (project.command("run"), ran(project)) == (0, "0123")

    with monkeypatch.context() as patch:
        patch.delattr(Uv, "resolve")
        assert (project.command("run", "--resume"), ran(project)) == (0, "")

    project.wheel("lib", "2")
    assert (project.command("run", "--resume"), ran(project)) == (0, "0123")
    assert project.records()[-1].run.stack.packages["lib"].version == "2"

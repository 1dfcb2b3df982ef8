import json
from contextlib import redirect_stdout
from io import StringIO
from textwrap import dedent

import pytest
from packaging.version import Version

from gpumatrix._base.config.reader import load_config
from gpumatrix._execution.bisect import stacks
from gpumatrix._execution.runner.job import Settings
from gpumatrix._execution.runner.selection import Planned
from gpumatrix._execution.stacks.plan import Plan
from gpumatrix._execution.stacks.resolution import Resolution
from gpumatrix._execution.stacks.workspace import Workspace
from tests.support.driver import H100
from tests.support.projects import machine, write_source, write_wheel

CONFIG = 'tests = ["tests"]\n[stacks.base]\npackages = ["lib<2"]\n'
TESTS = """
    import lib

    def test_answer():
        assert lib.answer() == 42

    def test_other():
        raise SystemExit("only the one check may run")
"""
RIGHT, WRONG = "def answer(): return 42", "def answer(): return 41"


@pytest.fixture
def project(project):
    project.configure(CONFIG)
    project.write("tests/test_lib.py", TESTS)
    return project


def bisect(project, good, bad, *words, check="test_answer"):
    """The exit status and the answer, which must be all that is on stdout."""
    with redirect_stdout(StringIO()) as out:
        status = project.command(
            "bisect", "lib", "--good", good, "--bad", bad, "--check", check, "--json", *words
        )
    assert out.getvalue(), project.output
    return status, json.loads(out.getvalue())


def tried(answer):
    return {trial["version"]: trial["status"] for trial in answer["trials"]}


def test_it_steps_over_what_does_not_install_and_reuses_its_work(project):
    project.wheel("lib", "1.0", RIGHT)
    project.wheel("lib", "1.2", RIGHT)
    project.wheel("lib", "1.5rc1", WRONG)
    project.wheel("lib", "1.9", RIGHT, requires=["absent"])
    project.wheel("lib", "1.10", "raise ImportError('broken release')")
    project.wheel("lib", "2.0", WRONG)
    status, answer = bisect(project, "1.0", "latest")
    assert (status, answer["outcome"], answer["candidates"]) == (0, "range", ["1.9", "1.10", "2.0"])
    assert (answer["last_unchanged"], answer["check"]) == ("1.2", "tests/test_lib.py::test_answer")
    assert tried(answer)["1.9"] == tried(answer)["1.10"] == "uninstallable"
    assert "may run" not in project.output

    project.command("bisect", "LIB", "--good", "v1.0", "--bad", "2.0", "--check", answer["check"])
    assert not any(word in project.output for word in ("installing", "passed", "deselected"))
    assert "lib 1.2   works          (earlier record)" in project.output
    assert "may have come earlier, in 1.9 (uninstallable), 1.10 (uninstallable)." in project.output


def test_it_finds_a_fix_on_an_index_and_takes_the_records_of_a_run(project, tmp_path, monkeypatch):
    page = tmp_path / "simple" / "lib"
    refusal = "import pytest_gpumatrix as plugin\ndef answer(): plugin.unsupported('not yet')"
    links = [
        f'<a href="{write_wheel(page, "lib", version, code).name}" {mark}>lib</a>'
        for version, code, mark in [
            ("1.0", refusal, ""),
            ("2.0rc1", RIGHT, ""),
            ("2.0", RIGHT, "data-yanked"),
            ("3.0", RIGHT, ""),
        ]
    ]
    (page / "index.html").write_text("\n".join(links), encoding="utf-8")
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", page.parent.as_uri())
    project.configure(f"{CONFIG}imports = []\n")
    project.command("run", "--", "-k", "answer")
    status, answer = bisect(project, "3.0", "1.0")
    assert (status, answer["outcome"], answer["first_changed"]) == (0, "found", "3.0")
    assert tried(answer) == {"1.0": "unsupported", "3.0": "works"}
    assert [trial["version"] for trial in answer["trials"] if trial["reused"]] == ["1.0"]


def test_a_changed_test_is_run_again(project):
    project.wheel("lib", "1.0", RIGHT)
    project.wheel("lib", "2.0", RIGHT)
    status, answer = bisect(project, "1.0", "2.0")
    assert (status, answer["outcome"], answer["first_changed"]) == (1, "no-change", None)
    project.write("tests/test_lib.py", "import pytest\ndef test_answer(): pytest.skip('not today')")
    status, answer = bisect(project, "1.0", "2.0")
    assert (status, answer["outcome"], answer["trials"][0]["reason"]) == (1, "no-answer", "not today")


def test_a_name_that_a_release_removed_from_a_wheelhouse(project, tmp_path):
    project.write("tests/test_lib.py", "from lib import answer\ndef test_answer(): assert answer() == 42")
    project.configure(f'{CONFIG}pytest_args = "-k nothing"\n')
    for version, code in {"1.0": RIGHT, "2.0": "", "3.0": ""}.items():
        write_wheel(tmp_path / "house", "lib", version, code)
    status, answer = bisect(project, "1.0", "3.0", "--wheelhouse", tmp_path / "house")
    assert (status, answer["first_changed"]) == (0, "2.0")
    assert "tests/test_lib.py was not collected" in answer["trials"][1]["reason"]


@pytest.mark.slow
def test_under_a_profile_in_place_of_a_checkout(project, cards):
    cards(H100)
    write_source(project.root / "checkout", "lib")
    project.configure(CONFIG.replace("lib<2", "./checkout"))
    test = "def test_answer(gpu): gpu.confirm_use(); assert gpu.arch not in lib.BROKEN"
    project.write("tests/test_lib.py", f"import lib\n{test}")
    project.wheel("lib", "1.0", "BROKEN = []")
    project.wheel("lib", "2.0", "BROKEN = ['pascal']")
    status, answer = bisect(project, "1.0", "2.0", "--emulate", "pascal")
    assert (status, answer["first_changed"], answer["evidence"]) == (0, "2.0", "emulated")
    assert answer["target"] == "pascal 6.1 linux"
    assert bisect(project, "1.0", "2.0")[1]["outcome"] == "no-change"


@pytest.mark.slow
def test_here_keeps_the_current_packages_and_other_changes_are_named(project):
    project.write("tests/test_lib.py", f"{dedent(TESTS)}\nimport hypothesis")
    for version, code in {"1.0": RIGHT, "2.0": WRONG}.items():
        project.wheel("lib", version, code, requires=[f"peft=={version}"])
        project.wheel("peft", version)
    status, answer = bisect(project, "1.0", "2.0", "--here")
    assert (status, answer["first_changed"], answer["stack"]) == (0, "2.0", "here")
    assert "peft 1.0 -> 2.0" in answer["notes"][0]


def test_a_dated_stack_keeps_its_other_versions_and_lets_newer_releases_in(project, monkeypatch):
    project.configure(CONFIG.replace('"lib<2"', '"lib[fast]<2", "other"') + "as_of = 2023-07-20\n")
    config = load_config()
    [spec] = config.stacks
    # What an index with upload dates resolves on that day.
    plan = Plan(spec, machine(), config.root, "3.11", resolution=Resolution({"lib": "1.0", "other": "0.5"}))
    monkeypatch.setattr(stacks, "plan_all", lambda *_: [Planned(spec, machine(), plan)])
    base = stacks.opened(spec, "lib", machine(), Settings(config, Workspace(project.root), project.root))
    step = stacks.with_release(base, "lib", Version("3.0"))
    assert (step.as_of, step.packages, step.requirements) == (
        None,
        ("other", "lib[fast]==3.0"),
        ("other===0.5",),
    )


@pytest.mark.parametrize(
    ("package", "words", "status", "message"),
    [
        ("lib==1", [], 2, "is not the name of a package"),
        ("nothing", [], 2, "the package index has no package nothing"),
        ("lib", ["--bad", "1.5"], 2, "has no lib 1.5; near it are 1.0, 2.0"),
        ("lib", ["--bad", "main"], 2, "--bad: 'main' is not a version"),
        ("lib", ["--bad", "1"], 2, "the same release"),
        ("lib", ["--stack", "bse"], 2, "did you mean 'base'?"),
        ("lib", ["--stack", "lab"], 2, "never written to"),
        ("lib", ["--emulate", "all"], 2, "one profile"),
        ("lib", ["--emulate", "pascal"], 2, "GPU"),
        ("lib", ["--wheelhouse", "nowhere"], 2, "there is no folder nowhere"),
        ("lib", [], 1, "neither end gets as far as the checks:\n  lib 1.0 is uninstallable"),
    ],
)
def test_bad_input(project, package, words, status, message):
    project.configure(f'{CONFIG}[stacks.lab]\ninterpreter = "python"\n')
    for version in ("1.0", "2.0"):
        project.wheel("lib", version, requires=["absent"])
    usual = ["--good", "1.0", "--bad", "2.0", "--check", "test_answer"]
    assert project.command("bisect", package, *usual, *words) == status
    assert message in project.output

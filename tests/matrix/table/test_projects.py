"""Results belong to a project and a release."""

import csv
import json

import pytest

from gpumatrix._cli.commands import main
from gpumatrix._report import END, START
from pytest_gpumatrix._core.project_config import Project, read_project
from pytest_gpumatrix._core.records import Check, ExpectedFault, Setback, read_record
from tests.support.records import H100, P40, T4, failed, gpu_check, passed, skipped, write_record

A, B = "test_a.py::test_a", "test_a.py::test_b"
LINK = "https://github.com/someone/mylib/issues/7"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*words):
    """The rows of support.csv for Linux, by check and capability."""
    assert main(["report", "runs", "--out", "site", *words]) == 0
    with open("site/support.csv", encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["os"] == "linux"]
    found = {(row["check"], row["cc"]): row for row in rows}
    assert len(found) == len(rows)
    return found


def said(row):
    return row["status"], row["evidence"], row["release"]


@pytest.mark.parametrize("order", [1, -1])
def test_releases_void_nothing_of_each_other(runs, tmp_path, order):
    main_run = {"cards": [H100], "suite": "new", "project_version": "1.5.0.dev3+g12"}
    users = {"cards": [P40], "suite": "old", "project_version": "1.4.0"}
    for run in [main_run, users][::order]:
        runs.add(passed(A), checks=[gpu_check(A, "f")], **run)
    rows = report()
    assert list(rows[A, "9.0"])[-1] == "release"
    assert said(rows[A, "9.0"]) == ("works", "measured", "1.5.0")
    assert said(rows[A, "6.1"]) == ("works", "measured", "1.4.0")
    overview = json.loads((tmp_path / "site/support.json").read_bytes())["overview"]
    assert [each["arch"] for each in overview if each["features"].get("f", {}).get("status") == "works"] == [
        "hopper"
    ]
    assert "untested" in (tmp_path / "site/badges/main-linux-pascal.svg").read_text()
    assert "untested, 1.4.0: works (measured)" in (tmp_path / "site/support.md").read_text()
    assert {key: said(row) for key, row in report("--release", "v1.4").items()} == {
        (A, "6.1"): ("works", "measured", "1.4.0")
    }


def test_an_earlier_pass_hides_no_skip_of_the_newest_release(runs):
    runs.add(passed(A), project_version="1.9")
    runs.add(skipped(A), project_version="1.10")
    assert said(report()[A, "6.1"]) == ("untested", "", "1.10")


def test_a_record_of_the_first_release_has_the_version_among_its_packages(runs):
    runs.add(passed(A), packages={"demo": "1.0"}, cards=[T4])
    runs.add(passed(A), packages={"demo": "2.0"})
    assert [report()[A, cc]["release"] for cc in ("7.5", "6.1")] == ["1.0", "2.0"]


def test_a_release_without_records_is_refused(runs, capsys):
    runs.add(passed(A), project_version="1.0")
    assert main(["report", "runs", "--release", "newest"]) == 2
    assert "the records have 1.0" in capsys.readouterr().err


@pytest.mark.parametrize(("config", "name"), [("", "tests"), ('name = "My_Lib"', "my-lib"), (None, "tests")])
def test_another_projects_record_changes_nothing(runs, tmp_path, capsys, config, name):
    if config is not None:
        (tmp_path / "gpumatrix.toml").write_text(f'tests = ["."]\n{config}')
    (readme := tmp_path / "README.md").write_text(f"{START}\n{END}\n")
    runs.add(passed(A), suite_name=name)
    before = report("--readme", "README.md"), readme.read_text()
    runs.add(failed(B), suite_name="gpumatrix")
    assert (report("--readme", "README.md"), readme.read_text()) == before
    assert "left out: 1 of gpumatrix" in capsys.readouterr().out
    assert list(report("--project", "gpumatrix")) == [(B, "6.1")]


def test_several_projects_need_a_choice_and_the_configs_needs_a_record(runs, tmp_path, capsys):
    runs.add(passed(A), suite_name="one")
    runs.add(passed(A), suite_name="two")
    assert main(["report", "runs"]) == 2
    assert "one, two" in capsys.readouterr().err
    (tmp_path / "gpumatrix.toml").write_text('tests = ["."]\nname = "three"')
    assert main(["report", "runs"]) == 2
    assert "no record is of the project three" in capsys.readouterr().err


def test_another_projects_records_alone_never_replace_a_readmes_table(runs, tmp_path):
    (tmp_path / "gpumatrix.toml").write_text('tests = ["."]')
    (tmp_path / "README.md").write_text(f"{START}\nmine\n{END}\n")
    runs.add(passed(A), suite_name="gpumatrix")
    assert main(["report", "runs", "--readme", "README.md"]) == 2
    assert list(report()) == [(A, "6.1")]


def test_a_record_without_a_name_is_one_of_the_projects_suites(runs):
    runs.add(passed(A), suite_name="tests", suite="old", cards=[T4])
    runs.add(passed(A), suite="new")
    assert "the suite has changed" in report()[A, "7.5"]["reason"]


@pytest.mark.parametrize(
    ("files", "settings", "project"),
    [
        ({"pyproject.toml": "[project]\nkeywords = []\nname = 'a'\nversion = '1'"}, {}, ("a", "a", "1")),
        ({"pyproject.toml": "[tool.poetry]\nname = 'a'"}, {"name": "A lib"}, ("A lib", "a", "")),
        ({"sub/setup.py": "N = 'b'\nsetup(name=N, version=f())"}, {"project": "./sub[test]"}, ("b", "b", "")),
        ({"setup.cfg": "[metadata]\nname = c\nversion = attr: c.V"}, {}, ("c", "c", "")),
        ({"pyproject.toml": "project = 3", "setup.py": "print 'x'"}, {}, ("tests", "", "")),
    ],
)
def test_where_a_projects_name_comes_from(tmp_path, files, settings, project):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_project(settings, tmp_path) == Project(*project)


def test_a_plain_pytest_records_the_version_and_linked_issues(pytester):
    pytester.makepyprojecttoml("[project]\nname = 'mylib'\nversion = '2.1.dev0'")
    marks = f"@pytest.mark.known_issue('{LINK}', cc='<7')\n@pytest.mark.known_issue('no link', cc='<6')"
    pytester.makepyfile(test_a=f"import pytest\n{marks}\ndef test_a(gpu): pass")
    pytester.runpytest_subprocess("--gpumatrix-record=runs")
    record = read_record(next(pytester.path.glob("runs/*")))
    assert (record.run.suite.name, record.run.project_version) == ("mylib", "2.1.dev0")
    assert record.checks[0].expects == (ExpectedFault(LINK, "fails", {"cc": "<7"}),)


def test_promised_cards_floors_and_linked_issues_fill_a_table_without_a_gpu(runs, tmp_path):
    (tmp_path / "gpumatrix.toml").write_text('tests = ["."]\nname = "demo"\ncards = ["GTX 1070", "T4"]')
    plain = "test_a.py::test_plain"
    issue = ExpectedFault(f"see {LINK}.", "hangs", {"cc": "<7"})
    checks = [gpu_check(A, needs=[{"cc": ">=7.5"}]), Check(B, gpu=True, expects=(issue,))]
    runs.add(passed(plain, None), *(skipped(c, "no-gpu", card=None) for c in (A, B)), checks=checks, cards=[])
    rows = report()
    assert {key: said(row)[:2] for key, row in rows.items() if key[1] in ("6.1", "7.5")} == {
        (A, "6.1"): ("unsupported", "inspected"),
        (B, "6.1"): ("hangs", "reported"),
        **dict.fromkeys([(plain, "6.1"), (A, "7.5"), (B, "7.5"), (plain, "7.5")], ("untested", "")),
    }
    assert rows[B, "6.1"]["known_issue"] == LINK


def test_a_floor_does_not_cloud_the_capability_that_ran(runs):
    runs.add(passed(A), checks=[gpu_check(A, needs=[{"cc": ">=6.1"}])])
    assert runs.headline(A, "6.0") == ("unsupported", "inspected")
    assert [runs.roll_up(A, arch).status for arch in ("maxwell", "pascal")] == ["unsupported", "works"]


@pytest.mark.parametrize(
    ("box", "error", "status"),
    [
        ("attic", "AssertionError", "untested"),
        ("", "RuntimeError: Found no NVIDIA driver on your system", "untested"),
        ("", "AssertionError", "fails"),
    ],
)
def test_a_gpu_test_that_failed_for_lack_of_a_gpu_is_no_fault_of_the_cpu(runs, box, error, status):
    runs.add(failed(A, error, None), cards=[], box=box)
    runs.add(passed(A), checks=[Check(A, gpu=True, seen=True)], box=box)
    assert (runs.cell(A, None).status, runs.cell(A).status) == (status, "works")


@pytest.mark.parametrize(
    ("base", "status"),
    [
        ({"results": [passed(A), skipped(B, no_answer="set-up")]}, 1),
        ({"results": [passed(A), failed("test_a.py", "ImportError", None)]}, 1),
        ({"setback": Setback("stack", "no such release")}, 1),
        ({"results": [passed(A)]}, 0),  # the test is new
    ],
)
def test_a_diff_does_not_pass_a_fault_that_its_base_could_not_run(runs, capsys, base, status):
    write_record(runs.folder, stack="released", **base)
    runs.add(passed(A), failed(B), stack="current")
    assert main(["diff", "runs", "--stacks", "released", "current"]) == status
    assert ("not ruled out" in capsys.readouterr().out) == bool(status)


def test_a_file_that_imports_on_neither_side_is_nothing_to_compare(runs):
    for stack in ("released", "current"):
        runs.add(failed("test_a.py", "ImportError", None), stack=stack)
    assert main(["diff", "runs", "--stacks", "released", "current"]) == 1


def test_a_later_record_of_an_older_release_hides_no_regression(runs, tmp_path):
    runs.add(passed(A), cards=[H100], suite="new", project_version="2")
    runs.add(passed(A), suite="old", project_version="1")
    for result, card in ((failed(A), H100), (passed(A), P40)):
        write_record(tmp_path / "new", [result], cards=[card], suite="newer", project_version="2")
    assert main(["diff", "runs", "new"]) == 1

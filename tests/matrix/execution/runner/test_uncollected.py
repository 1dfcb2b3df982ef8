import json

from gpumatrix._base.config.reader import load_config
from gpumatrix._execution.runner.suites import describe_suite
from gpumatrix._table.from_records import load_table
from gpumatrix._table.rollup import overviews

TEST = "import pytest\n{first}\n@pytest.mark.feature('f')\ndef test_it(): pass\n"


def test_a_feature_works_only_once_all_its_files_were_collected(project):
    def feature():
        overview = next(each for each in overviews(load_table([project.records_folder])) if each.was_run)
        return overview.groups[0].rows[overview.features.index("f")].counts

    project.configure("tests = ['tests']")
    project.write("tests/test_a.py", TEST.format(first=""))
    project.write("tests/test_b.py", TEST.format(first="open('needed.txt').close()"))
    project.write("tests/test_c.py", TEST.format(first=""))
    project.write("tests/test_other.py", "# pytest.mark.feature('f')\ndef test_it(): pass")

    assert project.command("run", "--here", "--", "tests/test_a.py", "tests/test_b.py") == 1
    assert feature() == {"untested": 2, "works": 1}
    for path in project.records_folder.glob("*.jsonl"):
        assert json.loads(path.read_text().splitlines()[-1])["type"] == "end"

    project.write("needed.txt", "")
    assert project.command("run", "--here", "--resume") == 0
    assert feature() == {"works": 3}


def test_the_suite_s_version_follows_the_modules_that_the_tests_import(project):
    project.configure("tests = ['tests']")
    project.write("tests/test_a.py", "import os, flat as other\nfrom packaged.part import x")
    project.write("flat.py", "pytest.importorskip('indirect')")
    imported = ["flat.py", "indirect.py", "src/packaged/part.py"]
    for name in [*imported[1:], "unrelated.py"]:
        project.write(name, "")

    for name in [*imported, "unrelated.py"]:
        before = describe_suite(load_config())
        project.write(name, (project.root / name).read_text() + "\nedited = True")
        assert (describe_suite(load_config()) != before) == (name in imported), name

import json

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

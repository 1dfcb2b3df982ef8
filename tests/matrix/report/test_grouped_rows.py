"""A large suite without features, of which a run selects a few tests."""

import pytest

from gpumatrix._report import words
from gpumatrix._report.content import Content
from gpumatrix._report.terminal import print_table
from gpumatrix._table import load_table
from tests.support.records import passed, skipped, write_record

CHECKS = ["t.py::TestA::test_x[a::b]", "t.py::TestA::test_x[2]", "t.py::TestA::test_y", "t.py::test_z"]


def pascal(folder):
    [overview] = [overview for overview in Content(load_table([folder])).overviews if overview.was_run]
    return overview.features, next(group for group in overview.groups if group.arch == "pascal")


@pytest.mark.parametrize(
    ("group_by", "rows"),
    [
        ("test", sorted(CHECKS)),
        ("function", ["t.py::TestA::test_x", "t.py::TestA::test_y", "t.py::test_z"]),
        ("class", ["t.py", "t.py::TestA"]),
        ("file", ["t.py"]),
    ],
)
def test_the_newest_record_chooses_the_rows(tmp_path, group_by, rows):
    write_record(tmp_path, [passed(check) for check in CHECKS], versioned=True, group_by="file")
    write_record(tmp_path, [passed(check) for check in CHECKS], versioned=True, group_by=group_by)
    assert pascal(tmp_path)[0] == rows


def test_a_row_of_which_only_some_tests_were_collected_does_not_work(tmp_path):
    write_record(
        tmp_path, [passed(CHECKS[0])], versioned=True, group_by="file", collected=(), uncollected={"t.py": ()}
    )
    assert pascal(tmp_path)[1].rows[0].counts == {"untested": 1, "works": 1}


@pytest.mark.parametrize(
    ("group_by", "badge"),
    [("test", "5/5 work (measured), 382 checks not run"), ("file", "untested: 5 passed, 382 not run")],
)
def test_deselected_tests_are_counted_apart(tmp_path, capsys, group_by, badge):
    checks = [f"tests/test_models.py::test_training[model-{number}]" for number in range(387)]
    results = [*map(passed, checks[:5]), *(skipped(check, "deselected") for check in checks[5:])]
    write_record(tmp_path, results, versioned=True, group_by=group_by)
    assert words.score(pascal(tmp_path)[1]) == badge
    print_table(Content(load_table([tmp_path])))
    assert len(capsys.readouterr().out.splitlines()) < 25  # not a line for each one left out

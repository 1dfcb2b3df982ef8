"""Records of earlier releases keep their passes, unless they hold evidence against them."""

from pathlib import Path

import pytest

from gpumatrix._table import table_of
from pytest_gpumatrix._core.records import Suite, read_record
from tests.support.records import T4, gpu_check, passed, skipped

A, B = "tests/test_a.py::test_a", "tests/test_a.py::test_b"
SAMPLES = sorted(Path(__file__).parents[2].glob("plugin/core/records/format-*/*.jsonl"))
OLD_SUITES = pytest.mark.parametrize(
    "suite", [Suite("demo", "old"), Suite("demo", "old", {"tests/": "old"})], ids=["first", "with-files"]
)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_each_pass_of_a_released_record_is_in_its_table(path):
    record = read_record(path)
    cells = [column.cells for column in table_of([record]).columns.values() if column.runs]
    shown = {
        check
        for own in cells
        for check, cell in own.items()
        for found in cell.findings.values()
        if found.status == "works"
    }
    assert shown == {result.check for result in record.results if result.outcome == "passed"}


@OLD_SUITES
@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({"launches": None}, ("works", "measured")),
        ({"launches": 0}, ("untested", None)),
        ({"notes": ("its managed memory was served from pinned host memory",)}, ("works", "emulated")),
    ],
)
def test_what_an_old_pass_is_worth(runs, suite, fields, headline):
    runs.add(passed(A, **fields), suite=suite)
    assert runs.headline(A) == headline


@OLD_SUITES
def test_an_old_pass_stands_until_newer_records_show_an_edit(runs, suite):
    runs.add(passed(A), suite=suite)
    runs.add(passed(A), suite="new", cards=[T4])
    assert runs.cell(A).status == "works"
    runs.add(passed(A), suite="edited", cards=[T4])
    assert runs.cell(A).status == "untested"


def test_the_first_releases_placeholder_goes_only_when_its_file_is_collected_whole(runs):
    one, two, placeholder = (gpu_check(name, "f") for name in (A, B, "tests/test_a.py::*[gpu-f]"))
    suite = Suite("demo", "old")
    runs.add(passed(A), skipped(placeholder.id, "deselected"), checks=[one, placeholder], suite=suite)
    assert runs.roll_up("f").counts == {"untested": 1, "works": 1}
    runs.add(passed(B), checks=[one, two], suite=suite)
    assert runs.roll_up("f").counts == {"works": 2}

"""A cell works only while the newest attempt of a card proves a pass."""

import pytest

from pytest_gpumatrix._core.records import Check, Result, Setback, Suite
from tests.support.records import P40, card, failed, gpu_check, passed, skipped

A, B = "test_a.py::test_a", "test_b.py::test_b"
GTX1080 = card("NVIDIA GeForce GTX 1080", "6.1")
IMPORT_CRASH = Result("test_a.py", "crashed", reason="killed by SIGSEGV while collecting")


@pytest.mark.parametrize(
    ("results", "run", "status"),
    [
        ([skipped(A)], {}, "untested"),
        ([skipped(A, no_answer="death")], {}, "untested"),
        ([skipped(A, no_answer="set-up")], {}, "untested"),
        ([passed(A, launches=0)], {}, "untested"),
        ([IMPORT_CRASH], {}, "untested"),
        ([skipped("test_a.py", card=None)], {}, "untested"),
        ([passed(B)], {"versioned": True}, "untested"),
        ([], {"setback": Setback("stack", "lib does not import")}, "untested"),
        ([skipped(A, "deselected")], {}, "works"),
        ([skipped(A, no_answer="stopped")], {}, "works"),
        ([failed(A, "OSError: [Errno 28] No space left on device")], {}, "works"),
        ([], {"checks": [gpu_check(A)], "complete": False}, "works"),
        ([], {"setback": Setback("machine", "no network")}, "works"),
        ([skipped(A)], {"cards": [GTX1080]}, "works"),
    ],
)
def test_what_is_an_attempt(runs, results, run, status):
    runs.add(passed(A))
    runs.add(*results, **run)
    runs.add(skipped(A, "deselected"), passed(B))
    assert runs.cell(A).status == status
    runs.add(passed(A))
    assert runs.cell(A).status == "works"


def test_a_void_pass_shows_its_commit_and_date(runs):
    runs.add(passed(A), suite=Suite("demo", "v1", {"*": "v1"}, "tree", "0123abcd4567"))
    runs.add(passed(B), suite="v2", cards=[GTX1080])
    assert (
        runs.cell(A).reason
        == "it passed on 2026-01-01 at commit 0123abcd4567, but the suite has changed since"
    )


@pytest.mark.parametrize("versions", ["1", "2"])
def test_a_crash_at_import_stands_until_that_card_imports_the_file(runs, versions):
    runs.add(IMPORT_CRASH, packages={"lib": "1"})
    runs.add(passed(A), cards=[GTX1080], packages={"lib": versions}, versioned=True)
    assert runs.cell("test_a.py", None).status == "crashes"
    assert runs.cell(A).status == "untested"
    assert P40.name in runs.cell(A).reason
    runs.add(passed(A), packages={"lib": versions}, versioned=True)
    assert "test_a.py" not in runs.table().columns["main", runs.table().targets[0]].cells
    assert runs.cell(A).status == "works"


def test_pinned_memory_in_place_of_managed_memory_is_emulated_at_best(runs):
    runs.add(passed(A, pinned_memory=True), failed(B))
    runs.add(passed(B, pinned_memory=True))
    assert (runs.headline(A), runs.headline(B)) == (("works", "emulated"), ("fails", "measured"))
    runs.add(skipped(A))
    assert runs.cell(A).status == "untested"


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (failed(f"{A}[bf16]", card=None), "fails"),
        (failed(f"{A}[cpu]", card=None), "works"),
        (skipped(f"{A}[bf16]", card=None), "untested"),
        (failed(B, card=None), "untested"),
        (passed(B, card=None), "works"),
    ],
)
def test_an_unmarked_test_that_ends_before_its_first_launch_is_not_lost_to_the_cpu(runs, other, status):
    checks = [Check(f"{A}[fp16]", "f", gpu=True, seen=True), Check(other.check, "f")]
    runs.add(passed(f"{A}[fp16]"), other, checks=checks, versioned=True)
    assert runs.roll_up("f").status == status

from itertools import pairwise

import pytest

from gpumatrix._table.rollup import overviews
from gpumatrix._table.vocabulary import worst
from tests.support.records import H100, P100, failed, gpu_check, passed, skipped

A, B = "test_a.py::test_a", "test_b.py::test_b"
CHECKS = [gpu_check(A, "int8"), gpu_check(B, "int8")]


def capabilities(roll):
    return {str(target.cc): part.status for target, part in roll.parts}


def test_the_order_of_statuses():
    order = ["crashes", "hangs", "fails", "flaky", "uninstallable", "unsupported", "untested", "works"]
    assert [worst([better, worse]) for worse, better in pairwise(order)] == order[:-1]


@pytest.mark.parametrize(
    ("other", "status", "evidence"),
    [
        (passed(B), "works", "measured"),
        (failed(B), "fails", "measured"),
        (skipped(B), "untested", None),
        (skipped(B, "floor"), "unsupported", "measured"),
        (skipped(B, "inapplicable"), "works", "measured"),
    ],
)
def test_a_feature_works_only_if_all_its_checks_that_apply_do(runs, other, status, evidence):
    runs.add(passed(A), other, checks=CHECKS)
    roll = runs.roll_up("int8")
    assert (roll.status, roll.evidence) == (status, evidence)


def test_a_check_that_only_another_run_collected_keeps_the_feature_untested(runs):
    runs.add(passed(A), checks=CHECKS[:1])
    runs.add(passed(A), passed(B), checks=CHECKS, cards=[H100])
    assert runs.roll_up("int8").counts == {"untested": 1, "works": 1}


def test_a_check_that_the_suite_has_lost_does_not_hold_back_new_runs(runs):
    runs.add(passed(A), passed(B), checks=CHECKS, cards=[H100], suite="old")
    runs.add(passed(A), checks=CHECKS[:1], suite="new", versioned=True)
    assert runs.roll_up("int8").counts == {"works": 1}


def test_a_roll_up_has_the_weakest_evidence(runs):
    runs.add(passed(A), checks=CHECKS)
    runs.add(passed(B), checks=CHECKS, cards=[H100], profile="pascal")
    roll = runs.roll_up("int8")
    assert (roll.status, roll.evidence, roll.emulated) == ("works", "emulated", "untested")


def test_an_architecture_speaks_for_the_capabilities_that_were_run(runs):
    runs.add(passed(A))
    assert capabilities(runs.roll_up(A)) == {"6.1": "works"}
    runs.add(failed(A), cards=[P100])
    roll = runs.roll_up(A)
    assert (roll.status, roll.is_split, capabilities(roll)) == (
        "fails",
        True,
        {"6.0": "fails", "6.1": "works"},
    )


@pytest.mark.parametrize(
    ("needs", "arch", "os", "applies"),
    [
        ({"arch": ["maxwell"]}, "maxwell", "linux", True),
        ({"arch": ["maxwell"]}, "ampere", "linux", False),
        ({"os": ["windows"]}, "ampere", "linux", False),
        ({"prefetch": False}, "ampere", "linux", False),
        ({"prefetch": False}, "ampere", "windows", True),
        ({"cc": "<7.5"}, "ampere", "linux", False),
        ({"cc": ">=8.0"}, "ampere", "linux", True),
        ({"from_a_later_release": 1}, "maxwell", "linux", True),
    ],
)
def test_markers_tell_where_a_check_that_was_never_run_applies(runs, needs, arch, os, applies):
    runs.add(checks=[gpu_check(A, needs=[needs])])
    roll = runs.roll_up(A, arch, os)
    assert (roll and roll.status) == ("untested" if applies else None)


def test_a_stack_has_only_the_rows_that_its_runs_list(runs):
    runs.add(passed(A), stack="one")
    runs.add(passed(B), stack="other")
    assert {o.label: o.features for o in overviews(runs.table())} == {"one": [A], "other": [B]}

import pytest

from benchmarks.simulated_suite.__main__ import compare, score


def row(emulated, simulated):
    names = {"stack": "s", "cc": "6.1", "variant": "", "check": "t.py::t", "simulated_reason": ""}
    return {**names, "emulated_status": emulated, "simulated_status": simulated}


@pytest.mark.parametrize(
    ("emulated", "simulated", "expected"),
    [
        ("works", "clear", "agrees"),
        ("crashes", "crashes", "agrees"),
        ("works", "fails", "false fault"),
        ("works", "unsupported", "false fault"),
        ("works", "", "no verdict"),
        ("fails", "clear", "missed fault"),
        ("fails", "", "missed fault"),
        ("unsupported", "clear", "missed fault"),
        ("", "clear", None),
    ],
)
def test_each_pair_has_its_score(emulated, simulated, expected):
    assert score(row(emulated, simulated)) == expected


def test_the_target_needs_enough_verdicts_and_no_wrong_one():
    nine = [row("works", "clear")] * 9

    assert compare([*nine, row("works", "")])[1]
    assert not compare([*nine, *[row("works", "")] * 2])[1]
    assert not compare([*nine, row("fails", "clear")])[1]
    assert not compare([])[1]

"""The fidelity benchmark's cases and its scoring. The programs themselves need a GPU."""

import json
import re
import sys

import pytest

from benchmarks.fidelity.cases import PROGRAMS, Case, load_cases
from benchmarks.fidelity.running import Result, Run, run_cases
from benchmarks.fidelity.scoring import OF_EMULATION, OF_SIMULATION, meets_target, summary
from pytest_gpumatrix._emulation import parse_profile
from tests.support.driver import H100


def case(outcome="fails", name="case", **fields):
    return Case(name, "https://example.org", "T4", "vram", "Anything.", outcome, match="no room", **fields)


def result(outcome, status, passes_natively=True, **fields):
    answer = json.dumps({"cards": [{"emulated_status": status}]})
    return Result(case(outcome, **fields), Run(passes_natively, "", "", 1), Run(False, answer, "no room", 1))


def test_every_case_can_be_run_and_scored():
    cases = load_cases()
    assert len({one.name for one in cases}) == len(cases)
    assert sum(not one.apart for one in cases) >= OF_EMULATION.fewest_scored
    assert sum(one.uses_torch and not one.apart for one in cases) >= OF_SIMULATION.fewest_scored
    for one in cases:
        assert parse_profile(one.card).cc
        sources = [*one.nvcc[:1], *(f"{module}.py" for module in one.program[:1])]
        assert sources and all((PROGRAMS / source).exists() for source in sources), one.name
        assert one.outcome == "works" or not re.search(one.match, ""), one.name


@pytest.mark.parametrize(
    ("outcome", "status", "output", "score"),
    [
        ("works", "works", "", "agrees"),
        ("fails", "fails", "Error: no room", "agrees"),
        ("fails", "fails", "KeyError", "another error"),
        ("fails", "hangs", "no room", "another error"),
        ("fails", "works", "no room", "false pass"),
        ("works", "clear", "", "agrees"),
        ("fails", "clear", "", "false pass"),
        ("works", "crashes", "", "false failure"),
        ("fails", "untested", "no room", "abstention"),
        ("works", None, "", "abstention"),
    ],
)
def test_scores(outcome, status, output, score):
    assert case(outcome).score(status, output) == score


def test_the_target():
    agreeing = [result("fails", "fails")] * 39
    assert meets_target([*agreeing, result("works", "untested")])
    assert not meets_target(agreeing + [result("works", "untested")] * 5)
    assert not meets_target([*agreeing, result("fails", "works")])
    assert not meets_target([*agreeing, result("fails", "fails", apart="Old.")])
    assert not meets_target([*agreeing, result("fails", "fails", passes_natively=False)])
    assert meets_target([*agreeing, result("works", "fails")])
    assert not meets_target([*agreeing, result("works", "fails")], OF_SIMULATION)


@pytest.mark.skipif(sys.platform != "linux", reason="a library is preloaded only on Linux")
def test_a_program_that_fails_natively_too_is_not_scored(cards, tmp_path):
    cards(H100)
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\ntest "$3" = sound -a -z "$GPUMATRIX_PROFILE" || { echo no room >&2; kill -ABRT $$; }'
    )
    python.chmod(0o755)
    cases = [case(name=name, program=["any", name]) for name in ("sound", "broken")]
    text = summary(run_cases(cases, str(python), 2, 60, tmp_path))
    assert "broken: Its program does not pass natively." in text
    assert "1 scored verdicts" in text
    assert "agrees: 1 (100%)" in text
    assert "no room" in (tmp_path / "sound.log").read_text()

from dataclasses import replace

import pytest

from gpumatrix._answers.check.verdict import judge
from gpumatrix._answers.doctor.notice import Notice
from pytest_gpumatrix._core.records.model import Check, Setback
from pytest_gpumatrix._core.records.reader import read_record
from tests.support.records import H100, P40, failed, gpu_check, passed, scan, skipped, write_record

CHECKS = [gpu_check("a", "matmul"), gpu_check("b", "bf16"), gpu_check("c", "bf16"), Check("cpu", "matmul")]
ALL_PASS = [passed("a"), passed("b"), passed("c"), passed("cpu", None)]


@pytest.fixture
def verdict(tmp_path):
    def run(results, findings=(), **record):
        record = {"checks": CHECKS, "packages": {"torch": "2.7.1+cu126"}, **record}
        return judge(findings, read_record(write_record(tmp_path, results, **record)))

    return run


def with_results(*changed):
    return list({result.check: result for result in (*ALL_PASS, *changed)}.values())


def test_passes_on_the_gpu_point_at_the_application(verdict):
    assert verdict(ALL_PASS).side == "application"
    assert verdict(with_results(skipped("b", "deselected"))).side == "application"


def test_what_the_card_cannot_do_is_named(verdict):
    answer = verdict(with_results(skipped("b", "floor"), skipped("c", "floor")))

    assert answer.side == "application"
    assert "cannot do bf16" in answer.words


@pytest.mark.parametrize(
    "result",
    [
        failed("b"),
        failed("b", known_issue="int8-fallback-nan"),
        replace(failed("b"), outcome="crashed"),
        failed("cpu", card=None),
    ],
)
def test_a_fault_without_the_application_is_the_libraries(verdict, result):
    assert verdict(with_results(result)).side == "libraries"


def test_missing_kernels_and_a_failed_import_are_the_libraries(verdict):
    no_kernel = [failed(check, "CUDA error: no kernel image is available") for check in "abc"]

    assert verdict(no_kernel, kernels=scan(torch={"6.1": "no"})).side == "libraries"
    assert verdict([], checks=[], setback=Setback("stack", "peft does not import")).side == "libraries"


NOT_CLEARED = {
    "no GPU": ([*(skipped(c, "no-gpu", card=None) for c in "abc"), passed("cpu", None)], {"cards": ()}),
    "all skipped": (with_results(*map(skipped, "abc")), {}),
    "one skipped": (with_results(skipped("b")), {}),
    "a skip beside a floor": (with_results(skipped("b"), skipped("c", "floor")), {}),
    "CUDA never used": (with_results(*(passed(c, cuda_unused=True) for c in "abc")), {}),
    "a busy GPU": (
        with_results(failed("b", "CUDA error: CUDA-capable device(s) is/are busy or unavailable")),
        {},
    ),
    "cut short": (ALL_PASS, {"complete": False}),
    "a second card untried": (ALL_PASS, {"cards": (P40, H100)}),
    "emulated": (ALL_PASS, {"cards": (H100,), "profile": "pascal"}),
    "a full disk": ([], {"setback": Setback("machine", "the disk is full")}),
    "no torch": (ALL_PASS, {"packages": {}}),
}


@pytest.mark.parametrize(("results", "record"), NOT_CLEARED.values(), ids=NOT_CLEARED)
def test_only_checks_that_ran_on_each_card_clear_the_libraries(verdict, results, record):
    assert verdict(results, **record).side == "undecided"


def test_no_record_clears_nothing():
    assert judge([], None).side == "undecided"


@pytest.mark.parametrize(
    ("kind", "severity", "side"),
    [
        ("driver-broken", "problem", "machine"),
        ("cpu-only-build", "problem", "libraries"),
        ("nvcc-too-new", "warning", "application"),
    ],
)
def test_the_doctors_problems_count(verdict, kind, severity, side):
    assert verdict(ALL_PASS, [Notice(kind, severity, "cause", "fix")]).side == side


def test_a_hardware_floor_is_nobody_s_fault_where_torch_has_dropped_the_card(verdict):
    checks = [gpu_check("a", "matmul"), gpu_check("b", "bf16", needs=[{"features": ["bf16"]}])]
    results = [skipped("a", "refused"), skipped("b", "floor")]

    answer = verdict(results, checks=checks, kernels=scan(torch={"6.1": "no"}))

    assert answer.words.endswith("these go wrong: matmul.")

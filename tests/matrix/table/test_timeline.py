"""Which release answers for a result, and on which cards."""

from gpumatrix._table import kernel_rows, timelines
from pytest_gpumatrix._core import Capability
from tests.support.records import H100, failed, gpu_check, passed, skipped, target
from tests.support.sample_runs import BNB, DTYPE

PASCAL = Capability(6, 1)
QLORA = "test_lora.py::test_qlora"
CHECKS = [gpu_check(DTYPE, "int8-training", kernels=BNB), gpu_check(QLORA, "qlora-training", kernels=BNB)]


def on_pascal(runs):
    lines = timelines(runs.table(), kernel_rows([target("6.1")]))
    return {line.package: line.points[PASCAL] for line in lines}


def test_an_emulated_pass_shows_the_fix_where_another_build_of_the_release_has_the_card(runs):
    two_cards = skipped("test_multi_gpu.py::test_nccl", "inapplicable")
    for version in ("2.11.0", "2.16.0"):
        packages = {"torch": f"{version}+cu130", "bitsandbytes": "0.50.2"}
        results = passed(DTYPE), passed(QLORA), passed("test_torch.py::test_matmul"), two_cards
        runs.add(*results, checks=CHECKS, cards=[H100], profile="pascal", packages=packages, stack=version)
    points = on_pascal(runs)
    trial = points["bitsandbytes"]["0.50.2"].trials[0]
    assert (trial.status, trial.evidence, trial.lacked_kernels) == ("works", "emulated", True)
    trial = points["torch"]["2.11.0"].trials[0]
    assert (trial.status, trial.lacked_kernels) == ("works", True)
    assert points["torch"]["2.16.0"].trials == []


def test_a_known_fault_of_one_library_is_no_other_s(runs):
    packages = {"torch": "2.0.1+cu117", "bitsandbytes": "0.39.0", "peft": "0.4.0", "scipy": "1.11.1"}
    fault = failed(DTYPE, known_issue="int8-fallback-dtype")
    runs.add(fault, passed(QLORA), checks=CHECKS, packages=packages, suite_name="gpumatrix")
    points = on_pascal(runs)
    assert points["bitsandbytes"]["0.39.0"].trials[0].status == "fails"
    assert points["peft"]["0.4.0"].trials[0].counts == {"untested": 1, "works": 1}
    assert "scipy" not in points


def test_a_few_special_kernels_do_not_serve_a_card():
    rows = kernel_rows([target("3.5"), target("3.7")], ["torch"])
    row = next(row for row in rows if (row.build.version, row.build.index) == ("1.13.1", "pypi"))
    assert set(row.runs.values()) == {"partly"}
    assert row.served == {Capability(3, 7)}

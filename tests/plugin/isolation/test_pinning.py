import pytest

from pytest_gpumatrix._isolation.schedule import match_ids
from tests.support.driver import H100, P40, RTX_3090

pytestmark = pytest.mark.usefixtures("launching")

SEES = """
import os, pytest
from pytest_gpumatrix._core.hardware import probe
def seen(): return [card.name for card in probe().gpus]
"""


@pytest.mark.parametrize("options", [(), ("-n", "2"), ("-n", "auto")])
def test_a_gpu_test_runs_once_on_each_model_that_fits(run, cards, options):
    cards(P40, RTX_3090, P40)
    source = f"""{SEES}
def test_any(gpu): assert (seen(), gpu.device) == ([gpu.name], "cuda:0")
@pytest.mark.hardware(features=["bf16"])
def test_bf16(): assert "3090" in seen()[0]
def test_differs(gpu): assert gpu.arch == "ampere"
def test_cpu(): pass
"""
    ran = run(source, "--gpumatrix-isolate", *options)
    assert ran.outcomes_by_card == {
        ("test_any", "Tesla P40"): "passed",
        ("test_any", "NVIDIA GeForce RTX 3090"): "passed",
        ("test_bf16", "Tesla P40"): "floor",
        ("test_bf16", "NVIDIA GeForce RTX 3090"): "passed",
        ("test_differs", "Tesla P40"): "failed",
        ("test_differs", "NVIDIA GeForce RTX 3090"): "passed",
        ("test_cpu", False): "passed",
    }
    assert "test_differs on Tesla P40" in ran.output


def test_a_pass_on_one_card_does_not_hide_a_failure_from_last_failed(run, cards):
    cards(P40, RTX_3090)
    run("def test_it(gpu): assert gpu.arch == 'ampere'\ndef test_fine(): pass", "--gpumatrix-isolate")
    outcomes = run(None, "--gpumatrix-isolate", "--lf").process.parseoutcomes()
    assert (outcomes["failed"], outcomes["passed"]) == (1, 1)


def test_a_test_for_two_cards_sees_two_of_those_that_the_user_left_visible(run, cards, monkeypatch):
    cards(RTX_3090, P40, H100, P40)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,2,1")
    source = f"""{SEES}
@pytest.mark.pascal
@pytest.mark.hardware(count=2)
def test_pair(gpu): assert (os.environ["CUDA_VISIBLE_DEVICES"], gpu.devices) == ("3,1", ("cuda:0", "cuda:1"))
"""
    assert run(source, "--gpumatrix-isolate").outcomes_by_card["test_pair", "Tesla P40"] == "passed"


def test_workers_run_side_by_side_each_on_its_own_card(run, cards):
    cards(P40, P40)
    source = """
        import glob, os, time, pytest
        @pytest.mark.parametrize("n", range(2))
        def test_meets_the_other(gpu, n):
            open("card-" + os.environ["CUDA_VISIBLE_DEVICES"], "w").close()
            while len(glob.glob("card-*")) < 2: time.sleep(0.01)
    """
    run(source, "--gpumatrix-timeout=30", "-n", "auto").process.assert_outcomes(passed=2)


def test_ids_that_differ_between_workers_match_by_position():
    listed, collected = ["a[0.1]", "a[0.2]", "b[x]", "b[y]", "c"], ["a[0.7]", "a[0.8]", "b[y]", "b[x]"]
    assert match_ids(listed, collected) == {
        "a[0.1]": "a[0.7]",
        "a[0.2]": "a[0.8]",
        "b[x]": "b[x]",
        "b[y]": "b[y]",
    }

"""The checks pass on a real CPU stack, and fail where its libraries misbehave. One process serves all."""

import json
import re

import pytest

from pytest_gpumatrix._core.facts.faults import known_issues
from tests.support.driver import H100
from tests.support.stack import ROOT, SUITE, stack  # noqa: F401

pytestmark = pytest.mark.slow

#: On a CPU these get their numbers right, and must notice that the feature itself was not used.
NOT_ON_A_CPU = {
    "test_matmul_tf32[cuda]": "TF32 was not used",
    "test_paged_optimizer[cuda]": "did not page its state",
    "test_paged_8bit_optimizer[cuda]": "did not page its state",
}


@pytest.fixture(scope="module")
def outcomes(stack, fake_driver_folder, tmp_path_factory):  # noqa: F811
    """The kind of sabotage -> a check's name -> its outcome and message."""
    file = tmp_path_factory.mktemp("sabotage") / "outcomes.json"
    env = {
        "SABOTAGE_OUTCOMES": str(file),
        "LD_LIBRARY_PATH": str(fake_driver_folder),
        "FAKE_DRIVER_GPUS": f"{H100};{H100}",
        "CUDA_VISIBLE_DEVICES": "0,1",
        "GPUMATRIX_CACHE": str(file.parent),
        "GPUMATRIX_NO_MANAGED_MEMORY": "",
    }
    arguments = ["-p", "tests.support.sabotage", "--tb=line", "--ignore", SUITE / "llama", SUITE]
    done = stack.run_suite(*arguments, path=[ROOT], env=env)
    assert done.returncode == 1, done.stdout
    return json.loads(file.read_text(encoding="utf-8"))


def others(results, outcome, pattern):
    """The results that did not end like this."""
    assert results
    return {name: end for name, end in results.items() if end[0] != outcome or not re.search(pattern, end[1])}


def test_sound_libraries_pass(outcomes):
    assert len(outcomes["sound"]) >= 35
    assert others(outcomes["sound"], "passed", "").keys() == NOT_ON_A_CPU.keys()


@pytest.mark.parametrize(("check", "message"), NOT_ON_A_CPU.items())
def test_right_numbers_without_the_feature_fail(outcomes, check, message):
    assert not others({check: outcomes["sound"][check]}, "failed", message)


def test_every_check_is_sabotaged(outcomes):
    def functions(kind):
        return {name.partition("[")[0] for name in outcomes[kind]}

    assert functions("sound") == functions("wrong") == functions("nan") <= functions("cpu-fallback")


def test_a_wrong_result_fails(outcomes):
    assert not others(outcomes["wrong"], "failed", "the relative error is")


def test_one_wrong_value_among_many_fails(outcomes):
    assert not others(outcomes["one-wrong-value"], "failed", "one element is off")


def test_a_nan_fails(outcomes):
    odd = others(outcomes["nan"], "failed", "non-finite|probability tensor contains")

    # A scaler drops every step with a NaN, and the adapter's NaN lands in the reference.
    assert odd.keys() == {"test_autocast_training[cpu]", "test_saved_adapter_on_cpu[cpu-llama]"}
    assert not others(odd, "failed", "the relative error is")


def test_a_cpu_fallback_fails(outcomes):
    odd = others(outcomes["cpu-fallback"], "failed", "expected on cuda:0, found on cpu")

    assert odd.pop("test_nccl_all_reduce[cuda]") == [
        "skipped",
        "unsupported: this build of torch has no NCCL",
    ]
    assert odd.keys() == {
        "test_bitsandbytes_loads[cuda]",
        "test_efficient_attention[cuda]",
        "test_cudnn_attention[cuda]",
    }
    assert not others(odd, "failed", "loaded no native library|No viable backend")


@pytest.mark.parametrize(
    ("kind", "outcome", "message"),
    [
        ("cpu-only-torch", "skipped", "^torch .* is built without CUDA"),
        ("no-kernels", "skipped", "^unsupported: torch .* holds no GPU code"),
        ("old-driver", "skipped", "^the machine cannot run it: .* too old"),
        ("unknown-cuda-error", "failed", "illegal instruction"),
        ("no-outlier-split", "failed", "the relative error is"),
        ("no-launches", "failed", "launched no kernel on the GPU"),
        ("not-compiled", "failed", "without compiling it"),
    ],
)
def test_each_obstacle_has_its_own_ending(outcomes, kind, outcome, message):
    assert not others(outcomes[kind], outcome, message)


@pytest.mark.parametrize("issue", ["int8-fallback-dtype", "int8-fallback-nan"])
def test_the_triggers_bring_out_the_symptoms_of_the_old_fallback(outcomes, issue):
    issue = known_issues()[issue]
    check = f"{issue.checks[0]}[cpu]"

    assert not others({check: outcomes["fp16-fallback"][check]}, "failed", issue.match)

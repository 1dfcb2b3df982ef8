"""A fix is the nearest change that serves the card, and there is none without the card."""

import json

import pytest

from gpumatrix._answers.explain import explain_text
from gpumatrix._cli.commands import main

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
INT8_FALLBACK = "MatMul8bitLt\nRuntimeError: expected scalar type Half but found Float"
TRITON_3_3 = "LLVM ERROR: Unsupported conversion from f16 to f16"
CTRANSLATE2 = "RuntimeError: cuBLAS failed with status CUBLAS_STATUS_NOT_SUPPORTED"


def fix(log, cc=None, **packages):
    return explain_text(log, cc=cc, os="linux", packages=packages)[0].fix


def from_package(path, python="3.11"):
    return f'  File "/env/lib/python{python}/site-packages/{path}", line 3, in f\n    torch.ops.x.f(y)\n'


@pytest.mark.parametrize(
    ("log", "cc", "packages", "pins"),
    [
        (NO_KERNEL, "6.1", {"torch": "2.8.0+cu128"}, "torch==2.8.0+cu126"),
        (
            NO_KERNEL,
            "12.0",
            {"torch": "2.3.1+cu121", "torchvision": "0.18.1"},
            "torch==2.7.0+cu128 torchvision==0.22.0+cu128",
        ),
        ("AssertionError: Torch not compiled with CUDA enabled", "8.6", {"torch": "2.6.0"}, "torch==2.6.0`"),
        (
            INT8_FALLBACK,
            "6.1",
            {"bitsandbytes": "0.39.0", "torch": "2.0.1"},
            "bitsandbytes==0.45.0 torch==2.0.1",
        ),
        ("ImportError: this model needs torch>=2.4", "6.1", {"torch": "2.1.2"}, "torch==2.4.0"),
    ],
)
def test_the_nearest_release_is_named(log, cc, packages, pins):
    assert f"Run `pip install {pins}" in fix(log, cc, **packages)


@pytest.mark.parametrize("log", [NO_KERNEL, INT8_FALLBACK, TRITON_3_3, "ImportError: it needs torch>=2.4"])
def test_no_release_is_named_without_the_card(log):
    text = fix(log, torch="2.1.2", bitsandbytes="0.39.0")

    assert "pip install" not in text
    assert "Triton 3.2" not in text


def test_without_the_installed_version_a_release_is_only_for_a_new_environment():
    assert fix(NO_KERNEL, "6.1").startswith("Give the installed version (--package torch==V)")


def test_no_release_is_named_that_keeps_the_fault():
    assert "pip install" not in fix(INT8_FALLBACK, "7.0", bitsandbytes="0.37.1", torch="1.13.1")


def test_no_release_is_named_that_brings_a_torch_without_the_card():
    log = from_package("vllm/_custom_ops.py") + NO_KERNEL

    assert "vllm==0.9.2 torch==2.7.0+cu128" in fix(log, "12.0", vllm="0.8.5", torch="2.7.0+cu128")
    assert "vllm==0.9.2" not in fix(log, "12.0", vllm="0.8.5")


@pytest.mark.parametrize(
    ("in_the_log", "option", "has_a_build"),
    [("3.8", [], False), ("3.9", [], True), ("3.9", ["--python", "3.8.10"], False)],
)
def test_the_release_exists_for_the_python(in_the_log, option, has_a_build, tmp_path, capsys):
    log = tmp_path / "log"
    log.write_text(from_package("torch/nn/init.py", in_the_log) + NO_KERNEL, encoding="utf-8")

    assert main(["explain", str(log), "--gpu", "12.0", "--package", "torch==2.3.1", "--json", *option]) == 0

    answer = json.loads(capsys.readouterr().out)
    assert ("pip install torch==" in answer["findings"][0]["fix"]) == has_a_build


def test_an_interpreter_is_no_version_of_python(capsys):
    assert main(["explain", "log", "--python", ".venv/bin/python"]) == 2
    assert "is not a version such as 3.11" in capsys.readouterr().err


def test_a_floor_of_the_library_entry_gives_condition_and_fix():
    assert fix(CTRANSLATE2, "12.0") == 'Use compute_type="float16".'
    assert fix(TRITON_3_3, "7.5").startswith("Use Triton 3.2")
    for cc, packages in (("8.6", {}), ("12.0", {"ctranslate2": "4.7.0"})):
        findings = explain_text(CTRANSLATE2, cc=cc, packages=packages)
        assert "int8-matmul-unsupported" not in [finding.kind for finding in findings]

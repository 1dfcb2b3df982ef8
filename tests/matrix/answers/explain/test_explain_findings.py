"""The same words on other hardware, chains of errors, and the fixes."""

import re

import pytest

from gpumatrix._answers.explain.answer import explain_text
from gpumatrix._answers.explain.log_file import BLOCK
from gpumatrix._compat.catalogue.lookup import find_build
from pytest_gpumatrix._core.capability import Capability
from tests.support.fits import runs

DTYPE = "RuntimeError: expected mat1 and mat2 to have the same dtype, but got: c10::Half != float"
INT8 = "UserWarning: MatMul8bitLt: inputs will be cast from torch.float32 to float16\n"
NAN = "RuntimeError: probability tensor contains either `inf`, `nan` or element < 0"
ORDINAL = "Error invalid device ordinal at line 359 in file /src/csrc/pythonInterface.c"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
ATOMIC_ADD = 'sum.cu(8): error: no instance of overloaded function "atomicAdd" matches the argument list'
BF16 = "ValueError: Your setup doesn't support bf16/gpu."
NO_GPU = "UserWarning: The installed version of bitsandbytes was compiled without GPU support.\n"
OLD_DRIVER = "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old\n"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB"
CPU_TORCH = "AssertionError: Torch not compiled with CUDA enabled"


def bnb(version):
    return {"packages": {"bitsandbytes": version}}


def refused(target):
    return f"nvcc -c /src/mmcv/sum.cu\nnvcc fatal   : Unsupported gpu architecture '{target}'"


def first(log, **facts):
    findings = explain_text(log, **facts)
    return f"{findings[0].kind} {findings[0].confidence}" if findings else None


@pytest.mark.parametrize(
    ("log", "facts", "expected"),
    [
        (INT8 + DTYPE, {"cc": "6.1", **bnb("0.39.0")}, "int8-fallback-dtype certain"),
        (INT8 + DTYPE, {"cc": "6.1"}, "int8-fallback-dtype likely"),
        (INT8 + DTYPE, bnb("0.39.0"), "int8-fallback-dtype possible"),
        (INT8 + DTYPE, {"cc": "6.1", **bnb("0.45.0")}, None),
        (INT8 + DTYPE, {"cc": "7.5", **bnb("0.39.0")}, None),
        (DTYPE, {"cc": "6.1", **bnb("0.39.0")}, "int8-fallback-dtype likely"),
        (DTYPE, {"cc": "8.0", **bnb("0.50.2")}, None),
        (DTYPE.replace("c10::Half != float", "double != float"), {"cc": "6.1"}, None),
        (NAN, {"cc": "7.0", **bnb("0.42.0")}, "int8-fallback-nan likely"),
        (NAN, {}, "int8-fallback-nan possible"),
        (NAN, {"cc": "8.6"}, None),
        ("model.generate(do_sample=True, temperature=0.0)\n" + NAN, {"cc": "6.1"}, None),
        (ORDINAL, {"os": "wsl", **bnb("0.39.1")}, "prefetch-unsupported certain"),
        (ORDINAL, {"os": "linux", "cc": "5.2", **bnb("0.39.1")}, "prefetch-unsupported certain"),
        (ORDINAL, {"os": "linux", "cc": "8.0", **bnb("0.39.1")}, "prefetch-unsupported possible"),
        (
            "torch.cuda.set_device(3)\nCUDA error: invalid device ordinal",
            {"os": "wsl", **bnb("0.39.0")},
            None,
        ),
        (
            "cupy.CUDARuntimeError: cudaMemPrefetchAsync failed: invalid device ordinal",
            {"cc": "7.2"},
            "prefetch-unsupported certain",
        ),
        (refused("compute_61"), {"cuda": "13.0"}, "nvcc-too-new certain"),
        (refused("compute_61"), {"cuda": "7.5"}, "nvcc-too-old certain"),
        (refused("sm_70"), {}, "nvcc-too-new likely"),
        (refused("compute_90"), {"cuda": "11.7"}, "nvcc-too-old certain"),
        (refused("compute_90"), {"cuda": "12.4"}, "nvcc-too-old likely"),
        (refused("compute_90a"), {"cuda": "11.8"}, "nvcc-too-old certain"),
        (refused("compute_20"), {}, "nvcc-too-new certain"),
        (refused("compute_101"), {"cuda": "13.0"}, "nvcc-too-new certain"),
        (refused("compute_native"), {}, "nvcc-too-old likely"),
        (refused("compute_12"), {"cc": "12.0"}, None),
        (refused("compute_85"), {}, None),
        (refused("foo"), {}, None),
        (refused("compute_") + "\n[2/9] nvcc -arch=sm_80", {}, None),
        ("nvcc -arch=sm_35 a.cu\n" + refused("compute_86") + "\n1 error", {}, "nvcc-too-old likely"),
        ("clang: error: unsupported CUDA gpu architecture: sm_90", {}, "nvcc-too-old likely"),
        ("'sm_120' is not a recognized processor for this target", {}, "nvcc-too-old likely"),
        ("Unknown CUDA Architecture Name 9.0a in CUDA_SELECT_NVCC_ARCH_FLAGS", {}, "nvcc-too-old likely"),
        ("ptxas fatal   : Value 'sm_61' is not defined for option 'gpu-name'", {}, "nvcc-too-new likely"),
        ("ValueError: Unknown CUDA arch (8.9) or GPU not supported", {}, "nvcc-too-old likely"),
        ("nvrtc: error: invalid value for --gpu-architecture (-arch)", {"cc": "3.5"}, "nvcc-too-new likely"),
        (BF16, {"cc": "7.5"}, "bf16-unsupported certain"),
        (BF16, {"cc": "8.6"}, "cpu-only-build possible"),
        (
            "Exception: cublasLt ran into an error!",
            {"cc": "9.0", **bnb("0.43.3")},
            "int8-matmul-unsupported certain",
        ),
        ("Exception: cublasLt ran into an error!", {"cc": "8.0"}, "int8-matmul-unsupported possible"),
        (OOM + "\nException: cublasLt ran into an error!", {}, "out-of-memory certain"),
        ("RuntimeError: PassManager::run failed", {"cc": "9.0"}, None),
        ("Torch is not able to use GPU", {"packages": {"torch": "2.4.0+cpu"}}, "cpu-only-build certain"),
        ("Torch is not able to use GPU", {"packages": {"torch": "2.4.0+cu121"}}, None),
        ("ImportError: cannot import name 'helper' from 'my_project'", {}, None),
        ("ImportError: libGL.so.1: cannot open shared object file", {}, None),
    ],
)
def test_the_setting_decides(log, facts, expected):
    assert first(log, **facts) == expected


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (
            OLD_DRIVER + NO_GPU + "RuntimeError: No GPU found. A GPU is needed for quantization",
            "driver-too-old",
        ),
        (NO_GPU + CPU_TORCH, "cpu-only-build"),
        (
            "OSError: libcudart.so.12: cannot open shared object file\n\nDuring handling of the above"
            "\n\nImportError: cannot import name 'Linear4bit' from 'bitsandbytes.nn'",
            "cuda-library-missing",
        ),
        (OLD_DRIVER + "subprocess.CalledProcessError: Command 'x' returned non-zero", "driver-too-old"),
        (
            '    221     raise AssertionError("Torch not compiled with CUDA enabled")\n'
            "--> 229 torch._C._cuda_init()\nRuntimeError: The NVIDIA driver on your system is too old",
            "driver-too-old",
        ),
    ],
)
def test_the_root_cause_comes_first(log, expected):
    assert explain_text(log)[0].kind == expected


@pytest.mark.parametrize("error", [OOM, "KeyError: 'text'", "FileNotFoundError: data.json"])
@pytest.mark.parametrize(
    "warning",
    [
        NO_GPU,
        "W tensorflow] Could not load dynamic library 'libcudart.so.11.0'; dlerror: no such file\n",
        "INFO Cannot use FlashAttention-2 backend for Volta and Turing GPUs.\n",
        "A matching Triton is not available. Error caught was: No module named 'triton'\n",
    ],
)
def test_a_warning_does_not_explain_an_unrelated_error(warning, error):
    assert explain_text(warning) != []
    assert [finding.kind for finding in explain_text(warning + error)] == ["out-of-memory"] * (error == OOM)


@pytest.mark.parametrize("filler", ["step 12 loss 0.5\n", "x"])
@pytest.mark.parametrize("before", [BLOCK - 40, 2 * BLOCK + 999])
def test_an_error_is_found_anywhere_in_a_long_log(filler, before):
    log = (filler * before)[:before] + NO_KERNEL + "\n" + (filler * BLOCK)[:BLOCK]
    (finding,) = explain_text(log)
    assert NO_KERNEL in finding.quote


@pytest.mark.parametrize("cc", ["5.0", "5.2", "6.1", "7.0"])
@pytest.mark.parametrize("os", ["linux", "windows"])
def test_the_advised_bitsandbytes_holds_kernels_for_the_card(cc, os):
    (finding,) = explain_text(INT8 + DTYPE, cc=cc, os=os, cuda="12.6")
    version = re.search(r"bitsandbytes==(\d[\d.]+)", finding.fix)[1]
    assert runs(find_build("bitsandbytes", version, os), Capability.parse(cc), cuda="12.6") == "native"


@pytest.mark.parametrize("cc", ["5.2", "6.1", "7.0", "12.0"])
@pytest.mark.parametrize("os", ["linux", "windows"])
def test_the_advised_torch_holds_kernels_for_the_card(cc, os):
    (finding,) = explain_text(CPU_TORCH, cc=cc, os=os)
    version = re.search(r"pip install \"?torch==([\w.+]+)", finding.fix)[1]
    assert runs(find_build("torch", version, os), Capability.parse(cc)) in ("native", "jit")


def test_no_driver_is_named_that_has_dropped_the_card():
    (finding,) = explain_text(OLD_DRIVER, cc="3.7", cuda="12.1", driver="470.86")
    assert finding.fix.startswith("Branch 470 is the last driver for this card")
    (finding,) = explain_text(OLD_DRIVER, cc="7.0", cuda="13.0", driver="535.54")
    assert finding.fix.startswith("CUDA 13.0 has dropped this card")


def test_the_catalogue_tells_torch_from_an_extension():
    def finding(torch):
        return explain_text(NO_KERNEL, cc="6.1", os="linux", packages={"torch": torch})[0]

    assert "lacks kernels for sm_61" in finding("2.8.0").evidence[-1]
    assert finding("2.7.1").fix.startswith("Keep torch as it is")


def test_a_known_issue_is_cited():
    (finding,) = explain_text(NAN, cc="6.1")
    assert any("bitsandbytes/issues/165" in evidence for evidence in finding.evidence)
    assert finding.missing == ("the version of bitsandbytes (--package bitsandbytes==V)",)


@pytest.mark.parametrize(("cc", "blames_torch"), [("6.1", False), ("3.5", True), ("12.0", True)])
def test_torch_1_13_is_blamed_only_on_the_cards_that_it_does_not_support(cc, blames_torch):
    [finding] = explain_text(NO_KERNEL, cc=cc, os="linux", packages={"torch": "1.13.1"})

    assert ("lacks kernels" in finding.evidence[-1]) == blames_torch
    assert finding.fix.startswith("Keep torch") != blames_torch


@pytest.mark.parametrize(
    ("log", "facts", "expected"),
    [
        ("Exception: cublasLt ran into an error!", {}, "int8-matmul-unsupported possible"),
        ("Exception: cublasLt ran into an error!", {"cc": "9.0"}, "int8-matmul-unsupported likely"),
        ("CONFIG_MAPPING[name]\nKeyError: 'qwen2'", {}, "library-version-conflict likely"),
        ("KeyError: 'mistral'", {}, "library-version-conflict possible"),
        ("KeyError: 'labels'", {}, None),
        (ATOMIC_ADD, {"cc": "6.0"}, "operation-unsupported likely"),
        (ATOMIC_ADD, {"cc": "8.6"}, None),
        ("TypeError: plot() got an unexpected keyword argument 'colour'", {}, None),
        ("CUBLAS_STATUS_INVALID_VALUE when calling cublasGemmEx(a, CUDA_R_16BF", {"cc": "8.6"}, None),
    ],
)
def test_words_with_several_causes_wait_for_the_fact_that_tells(log, facts, expected):
    assert first(log, **facts) == expected


@pytest.mark.parametrize(("peft", "warns"), [("0.4.0", True), ("0.14.0", False)])
def test_a_newer_bitsandbytes_comes_with_the_peft_that_it_needs(peft, warns):
    [finding] = explain_text(INT8 + DTYPE, cc="6.1", packages={"bitsandbytes": "0.39.0", "peft": peft})

    assert ("needs peft 0.14" in finding.fix) == warns


@pytest.mark.parametrize(("cc", "kind"), [("6.1", "dtype-unsupported"), ("12.0", "int8-matmul-unsupported")])
def test_a_mixed_compute_type_is_refused_for_the_half_that_the_card_lacks(cc, kind):
    log = "ValueError: Requested int8_float16 compute type, but the target device cannot"
    assert [(each.kind, each.package) for each in explain_text(log, cc=cc)] == [(kind, "ctranslate2")]


def test_a_library_that_did_not_load_explains_its_later_error():
    log = (
        "W loader] Could not load dynamic library 'libcusolver.so.11'\nRuntimeError: cusolverDnCreate failed"
    )
    assert explain_text(log)[0].kind == "cuda-library-missing"

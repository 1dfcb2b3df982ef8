"""NVIDIA's error codes read alike by name, by message and by number."""

import json
from pathlib import Path

import pytest

from gpumatrix._answers import explain
from gpumatrix._answers.explain.wordings import wordings
from tests.support.explain import first

TABLE = json.loads((Path(explain.__file__).parent / "data/error_codes.json").read_text(encoding="utf-8"))


def test_every_code_has_a_meaning():
    listed = {spellings[0] for library in TABLE.values() for spellings in library["codes"].values()}
    assert listed == {code for wording in wordings() for code in wording.codes}


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("launch: cudaErrorLaunchOutOfResources", "launch-resources"),
        ("launch: CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "launch-resources"),
        ("launch: too many resources requested for launch", "launch-resources"),
        ("cuLaunchKernel failed with error code 701", "launch-resources"),
        ("CUDA runtime error (209)", "no-kernel-image"),
        ("CUDA error at scan.cu:12 code=222", "driver-too-old"),
        ("cudaGetDeviceCount() returned 35", "driver-too-old"),
        ("cuInit(0) failed: 803", "driver-mismatch"),
        ("nvmlInit_v2 returned 18", "driver-mismatch"),
        ("cublasSgemm failed with status 8", "no-kernel-image"),
        ("cuDNN failure 3005", "driver-too-old"),
        ("error: CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED", "cuda-library-missing"),
        ("error: CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH", "library-version-conflict"),
        ("error: CUDNN_STATUS_NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT", "shared-memory-limit"),
        ("NCCL WARN Cuda failure 217", "operation-unsupported"),
    ],
)
def test_a_code_is_read_in_any_spelling(log, kind):
    assert first(log)[0] == kind


@pytest.mark.parametrize(
    "log",
    [
        "CUDA error 2090",
        "CUDA error: 2 GPUs disagree",
        "cuda status: 35%",
        "CUDA error\n35 tests ran",
        "cuda:2 is free",
        "HTTP error 209",
        "cuBLAS error 35",
        "CUDA error 700",
    ],
)
def test_another_number_is_no_code(log):
    assert first(log) is None


def test_a_number_alone_is_never_certain():
    assert first("cupy.CUDARuntimeError: CUDA error 222") == ("driver-too-old", "cupy", "likely")
    with_its_name = "cupy.CUDARuntimeError: CUDA error 222 (cudaErrorUnsupportedPtxVersion)"
    assert first(with_its_name) == ("driver-too-old", "cupy", "certain")

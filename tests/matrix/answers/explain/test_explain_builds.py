"""What a compiler or an installer refuses. The packages and their files are invented."""

import pytest

from gpumatrix._answers.explain import explain_text
from tests.support.explain import first


@pytest.mark.parametrize(
    ("complaint", "removed_in", "take"),
    [
        ('identifier "cudaBindTexture" is undefined', "12", "11.8"),
        ("texture is not a template", "12", "11.8"),
        ("'cusparseScsrsv2_solve' was not declared in this scope", "12", "11.8"),
        ('class "cudaDeviceProp" has no member "clockRate"', "13", "12.9"),
        ('identifier "cudaThreadSynchronize" is undefined', "13", "12.9"),
        ('namespace "cub" has no member "Sum"', "13", "12.9"),
    ],
)
def test_a_removed_name_asks_for_an_earlier_toolkit(complaint, removed_in, take):
    [finding] = explain_text(f"/opt/warpdrive/csrc/scan.cu(4): error: {complaint}")

    assert (finding.kind, finding.package) == ("library-version-conflict", "warpdrive")
    assert "too new" in finding.cause and f"CUDA {removed_in} removed" in finding.cause
    assert f"toolkit {take}" in finding.fix


@pytest.mark.parametrize(
    ("complaint", "kind"),
    [
        ("'CU_LAUNCH_LATER' undeclared (first use in this function)", "nvcc-too-old"),
        ("unknown type name 'CUtensorMap'", "nvcc-too-old"),
        ("'CUDNN_SCAN_FASTEST' was not declared in this scope", "library-version-conflict"),
        ("'my_counter' undeclared (first use in this function)", None),
    ],
)
def test_another_absent_name(complaint, kind):
    assert (first(f"scan.c:4:1: error: {complaint}") or [None])[0] == kind


def refused_by_uv(own, *offered):
    hint = f"\n\nhint: Wheels are available for `warpdrive` on the following platforms: {', '.join(offered)}"
    return f"Because warpdrive>=2 has no wheels with a matching platform tag (e.g., `{own}`)" + hint * bool(
        offered
    )


@pytest.mark.parametrize(
    ("log", "confidence"),
    [
        (refused_by_uv("manylinux_2_17_x86_64"), "likely"),
        (refused_by_uv("manylinux_2_35_x86_64"), "possible"),
        (refused_by_uv("manylinux_2_31_x86_64", "manylinux_2_35_x86_64", "win_amd64"), "likely"),
        (refused_by_uv("manylinux_2_17_aarch64", "manylinux_2_28_x86_64"), None),
        (refused_by_uv("macosx_14_0_arm64", "manylinux_2_28_x86_64"), None),
    ],
)
def test_a_platform_tag_shows_an_old_glibc_only_on_the_same_processor(log, confidence):
    assert first(log) == (confidence and ("glibc-too-old", "warpdrive", confidence))


def test_a_version_that_the_index_lacks_counts_only_for_a_gpu_package():
    refused = "ERROR: No matching distribution found for {}==9.1"
    assert first(refused.format("xformers")) == ("library-version-conflict", "xformers", "possible")
    assert first(refused.format("warpdrive")) is None

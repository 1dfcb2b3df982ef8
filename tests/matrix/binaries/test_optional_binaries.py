"""Wheels that hold the same fatbins as the catalogue's scans of the real ones."""

import pytest

from gpumatrix._compat.catalogue import find_build
from tests.support.binaries import library, wheel


def like_the_real(folder, name, version):
    files = {
        path: library(*(" ".join(map(str, fatbin)) for fatbin in code.fatbins.elements()))
        for path, code in find_build(name, version, "linux").libraries.items()
    }
    return wheel(folder, name, version, files)


@pytest.mark.parametrize(
    ("name", "version", "gpu", "runs", "reason"),
    [
        ("xformers", "0.0.32.post2", "T4", "partly", "FlashAttention 3 is lost"),
        ("vllm", "0.11.0", "RTX 5090", "partly", "FlashAttention 3 is lost"),
        ("vllm", "0.11.0", "GTX 1060", "no", "needs compute capability 7.0"),
        ("triton", "3.4.0", "GTX 1060", "no", "needs compute capability 7.0"),
        ("triton", "3.4.0", "RTX 5090", "jit", "compiles its kernels"),
        ("triton", "3.2.0", "RTX 5090", "no", "Blackwell"),
        ("nvidia-cudnn-cu13", "9.19.0.56", "V100", "no", "libcudnn_ops"),
        ("nvidia-cusparselt-cu12", "0.7.1", "A100", "native", "holds cubins"),
    ],
)
def test_a_library_is_judged_by_what_its_main_job_needs(scan, tmp_path, name, version, gpu, runs, reason):
    scanned = scan(like_the_real(tmp_path, name, version), "--gpu", gpu, "--json")
    assert (scanned.target["runs"], scanned.status) == (runs, int(runs == "no"))
    assert reason in scanned.target["packages"][0]["reason"]

"""What no stand-in can show. These tests are skipped without a GPU, torch and nvcc.

They need nothing of conftest.py, which hides the GPU: `pytest --noconftest tests/test_on_a_real_gpu.py`.
"""

import os
import subprocess

import pytest

from pytest_gpumatrix._core.hardware.probing import find_nvcc

pytestmark = pytest.mark.hardware(cc=">=7.0", packages=["torch"])

ASKS_THE_RUNTIME = """
#include <stdio.h>
__global__ void answer(int *place) { *place = 42; }
int main() {
    cudaDeviceProp card;
    int major, managed, *place, value = 0;
    cudaGetDeviceProperties(&card, 0);
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    cudaDeviceGetAttribute(&managed, cudaDevAttrConcurrentManagedAccess, 0);
    cudaMalloc(&place, sizeof value);
    answer<<<1, 1>>>(place);
    cudaMemcpy(&value, place, sizeof value, cudaMemcpyDeviceToHost);
    printf("%d.%d %d %d %d %d", card.major, card.minor, card.concurrentManagedAccess, major, managed, value);
}
"""


@pytest.fixture(autouse=True)
def _needs_to_see_the_gpu():
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        pytest.skip("run with --noconftest")


def test_a_device_side_assert_fails_one_test(pytester):
    pytester.makepyfile("""
        import torch
        def test_before(gpu): assert torch.ones(3, device=gpu.device).sum() == 3
        def test_asserts(gpu): torch.ones(3, device=gpu.device)[torch.tensor([7], device=gpu.device)]
        def test_after(gpu): test_before(gpu)
        def test_after_that(gpu): test_before(gpu)
    """)
    result = pytester.runpytest_subprocess("--gpumatrix-isolate", "-v")
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*::test_asserts FAILED*", "*device-side assert*"])


@pytest.mark.linux
def test_torch_and_both_kinds_of_runtime_give_the_profiles_answer(pytester, gpu):
    if not (nvcc := find_nvcc()):
        pytest.skip("needs nvcc")
    source = pytester.makefile(".cu", ASKS_THE_RUNTIME)
    for linking in ("static", "shared"):
        options = [
            f"-arch={gpu.cc.sm}",
            f"-cudart={linking}",
            f"-Xlinker=-rpath={nvcc.resolve().parents[1]}/lib64",
        ]
        subprocess.run([nvcc, *options, source, "-o", linking], check=True)
    pytester.makepyfile("""
        import subprocess, pytest, torch
        def test_torch(gpu):
            assert torch.cuda.get_device_capability() == (5, 2) == gpu.cc
            assert not torch.cuda.is_bf16_supported(including_emulation=False)
            ones = torch.ones(64, 64, device=gpu.device)
            assert (ones @ ones).min() == 64
        @pytest.mark.parametrize("program", ["./static", "./shared"])
        def test_runtime(program): assert subprocess.check_output(program) == b"5.2 0 5 0 42"
    """)
    pytester.runpytest_subprocess("--gpumatrix-emulate=maxwell").assert_outcomes(passed=3)

"""What no fake driver can show. These tests are skipped without a GPU, torch and nvcc.

They need nothing of conftest.py, which hides the GPU: `pytest --noconftest tests/test_on_a_real_gpu.py`.
"""

import json
import os
import subprocess
import sys

import pytest

from pytest_gpumatrix._core.hardware.probing import find_nvcc
from pytest_gpumatrix._core.records import read_record
from pytest_gpumatrix._emulation import Watch, parse_profile
from pytest_gpumatrix._simulation import simulating

pytestmark = pytest.mark.hardware(cc=">=8.0", packages=["torch"])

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
    cudaMemset(place, 0, sizeof value);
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
            "-arch=compute_75",
            f"-cudart={linking}",
            f"-Xlinker=-rpath={nvcc.resolve().parents[1]}/lib64",
        ]
        subprocess.run([nvcc, *options, source, "-o", linking], check=True)
    subprocess.run([nvcc, f"-arch={gpu.cc.sm}", source, "-o", "too_new"], check=True)
    pytester.makepyfile("""
        import subprocess, pytest, torch
        from torch.nn.functional import scaled_dot_product_attention as attention
        def test_torch(gpu):
            assert torch.cuda.get_device_capability() == (7, 5) == gpu.cc
            assert not torch.cuda.is_bf16_supported(including_emulation=False)
            with pytest.raises(torch.OutOfMemoryError):
                torch.empty(15 * 2**30, dtype=torch.uint8, device=gpu.device)
            ones = torch.ones(1, 1, 8, 8, device=gpu.device)
            assert torch.conv2d(ones, ones).item() == 64
        def test_attention(gpu):
            x = torch.randn(2, 4, 200, 64)
            torch.testing.assert_close(attention(*[x.to(gpu.device)] * 3).cpu(), attention(x, x, x))
        def test_compiled_at_run_time(gpu):
            x = torch.rand(99)
            torch.testing.assert_close(torch.special.i1(x.to(gpu.device)).cpu(), torch.special.i1(x))
            torch.testing.assert_close(torch.compile(torch.sin)(x.to(gpu.device)).cpu(), x.sin())
        @pytest.mark.parametrize(("program", "value"), [("./static", 42), ("./shared", 42), ("./too_new", 0)])
        def test_runtime(program, value): assert subprocess.check_output(program) == b"7.5 0 7 0 %d" % value
    """)
    result = pytester.runpytest_subprocess("--gpumatrix-emulate=T4+no-prefetch")
    result.assert_outcomes(passed=5, skipped=1)  # the kernel of `too_new` did not run, so nothing is proved
    result.stdout.fnmatch_lines(["untested: *too_new*"])


RECORDED = """
import torch
def test_product(gpu): assert (torch.ones(9, 9, device="cuda") @ torch.ones(9, device="cuda"))[0] == 9
def test_copy(gpu): torch.ones(4).cuda().cpu()
def test_own_profiler(gpu):
    torch.ones(4, device="cuda")
    with torch.profiler.profile(): torch.ones(4, device="cuda")
def test_compiled(gpu): torch.compile(torch.sin)(torch.rand(9, device="cuda")).sum().item()
def test_workers(gpu):
    for batch in torch.utils.data.DataLoader(torch.ones(8), 4, num_workers=2, persistent_workers=True):
        batch.cuda().sum().item()
"""


@pytest.mark.parametrize("way", ["plain", "isolated", "unwatched"])
def test_a_recorded_run_tells_kernels_from_copies(pytester, way):
    pytester.makepyfile(RECORDED)
    words = ["--gpumatrix-record=records", *["--gpumatrix-isolate"] * (way == "isolated")]
    if way == "unwatched":  # a library that is already preloaded stays, and still guards managed memory
        forget = "import os; os.environ.pop('GPUMATRIX_LEDGER', None)"
        assert pytester.runpython_c(f"{forget}; import pytest; exit(pytest.main({words}))").ret == 0
    else:
        assert pytester.runpytest_subprocess(*words).ret == 0
    [file] = (pytester.path / "records").iterdir()
    results = read_record(file).results
    assert (results[0].peak_memory is None) == (way == "unwatched")
    proved = {r.check.partition("::")[2] for r in results if r.outcome == "passed" and not r.cuda_unused}
    assert {result.check.partition("::")[2] for result in results} - proved == {"test_copy"}, results


TRAINS_WITH_WORKERS = """
import os, sys, torch

def square(number):
    return (torch.tensor(number, device="cuda") ** 2).item()

if __name__ == "__main__":
    model = torch.nn.Linear(8, 1).cuda()
    for start in ("fork", "spawn"):
        options = {"pin_memory": True, "persistent_workers": True, "multiprocessing_context": start}
        for batch in torch.utils.data.DataLoader(torch.randn(64, 8), 8, num_workers=2, **options):
            model(batch.cuda()).sum().backward()
    with torch.multiprocessing.get_context("forkserver").Pool(1) as pool:  # leaving it terminates the worker
        assert pool.map(square, [3]) == [9]
    torch.compile(lambda x: x.sin().sum())(model.weight).backward()
    if sys.argv[1] == "abort":
        os.abort()
"""


@pytest.mark.linux
@pytest.mark.parametrize(("ending", "status"), [("return", "works"), ("abort", "crashes")])
def test_try_tells_stopped_workers_from_a_crash_behind_a_pipe(tmp_path, ending, status):
    (tmp_path / "train.py").write_text(TRAINS_WITH_WORKERS)
    script = f"ulimit -c 0; {sys.executable} {tmp_path}/train.py {ending} | cat"
    command = [sys.executable, "-m", "gpumatrix", "try", "--json", "--gpu", "T4", "--", "sh", "-c", script]
    [card] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["cards"]
    assert card["status"] == status, card["reason"]


LISTS_WHAT_IT_OPENED = """
import json, os, torch
x = torch.ones(8, 8, device="cuda", requires_grad=True)
torch.nn.functional.conv2d((x @ x)[None, None], x[None, None]).sum().backward()
torch.cuda.device_count(), torch.cuda.mem_get_info(), x.grad.cpu()
files = [line.split()[-1] for line in open("/proc/self/maps")]
files += [os.readlink(entry.path) for entry in os.scandir("/proc/self/fd")]
print(json.dumps([torch.cuda.get_device_name(), sorted({f for f in files if f.startswith("/dev/nvidia")})]))
"""


@pytest.mark.linux
def test_a_simulation_never_opens_the_gpu():
    command = [sys.executable, "-c", LISTS_WHAT_IT_OPENED]
    assert json.loads(subprocess.check_output(command))[1], "a native run must show in this list"
    with Watch.start() as watch:
        answer = subprocess.check_output(command, env=simulating(parse_profile("T4"), os.environ, watch))
        assert json.loads(answer) == ["Tesla T4", []]
        assert watch.read().launches

"""torch's real CUDA build on the simulated card."""

import os
import subprocess
import textwrap

import pytest

from pytest_gpumatrix._emulation import Watch, parse_profile
from pytest_gpumatrix._simulation import obstacle, simulating
from tests.support.stack import stack  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def on(stack, tmp_path):  # noqa: F811
    """`on(card, code)` must pass, and gives what was seen."""
    if problem := obstacle(stack.python):
        pytest.skip(problem)

    def run(card, code, **variables):
        (tmp_path / "program.py").write_text("import torch\nfrom torch import nn\n" + textwrap.dedent(code))
        with Watch.start() as watch:
            environment = simulating(parse_profile(card), {**os.environ, **variables}, watch)
            subprocess.run([stack.python, "program.py"], cwd=tmp_path, env=environment, check=True)
            return watch.read()

    return run


def test_nvidias_libraries_graphs_and_workers_need_no_call_that_is_unanswered(on):
    code = """
        def draw(*shape):
            return torch.randn(shape, device="cuda", requires_grad=True)

        with torch.autocast("cuda"):
            images = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).cuda()(draw(2, 3, 16, 16))
            words = nn.TransformerEncoderLayer(64, 4).cuda()(draw(8, 2, 64))
        states = nn.LSTM(8, 16, 2, bidirectional=True, proj_size=4).cuda()(draw(5, 3, 8))[0]
        spectrum = torch.linalg.svdvals(draw(40, 40)) + torch.fft.fft(draw(40)).abs()
        sum(each.sum() for each in (images, words, states, spectrum)).backward()

        graph, square = torch.cuda.CUDAGraph(), draw(8, 8).detach()
        with torch.cuda.graph(graph):
            square @ square
        graph.replay()
        for batch in torch.utils.data.DataLoader(torch.ones(4, 2), num_workers=1, pin_memory=True):
            batch.cuda(non_blocking=True)

        try:
            torch.empty(13 * 2**30, dtype=torch.uint8, device="cuda")
        except torch.cuda.OutOfMemoryError:
            pass
        else:
            raise SystemExit("13 GiB fit on a card of 12")
    """
    seen = on("RTX 3060 12GB", code, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    assert (seen.doubts, seen.missing_code, seen.failed_launches) == ((), (), 0)
    assert seen.launches > 50


def test_a_group_of_one_trains_on_true_values(on):
    code = """
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
        model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1).cuda())
        model(torch.ones(3, 2, device="cuda")).sum().backward()
        assert model.module.weight.grad.tolist() == [[3, 3]]
        torch.distributed.destroy_process_group()
    """
    seen = on("T4", code)
    assert (seen.doubts, seen.made_up_reads) == ((), ())


def test_small_compiled_kernels_get_likely_values_that_count_as_made_up(on):
    code = """
        import triton
        import triton.language as tl

        @triton.jit
        def halved(values):
            return values / 2

        @triton.jit
        def halve(values, step, times):
            at = values + tl.arange(0, 4).to(tl.int64) * step
            for _ in range(times):
                tl.store(at, halved(tl.load(at)))

        values = torch.arange(4.0, device="cuda")
        halve[(1,)](values, 1, 2)
        assert values.tolist() == [0, 0.25, 0.5, 0.75]
        halve[(1,)](values, 2**44, 2)  # the interpreter crashes, and the program does not

        def layer(x):
            return torch.tanh(x).softmax(-1) * x.square().mean().rsqrt()

        x = torch.randn(8, 32)
        torch.testing.assert_close(torch.compile(layer)(x.cuda()).cpu(), layer(x))
    """
    seen = on("T4", code)
    assert (seen.doubts, seen.deaths) == ((), ())
    assert sum(place.startswith("program.py:") for place in seen.made_up_reads) == 2


def test_a_launch_is_too_long_by_its_steps_however_quick_they_are(on):
    code = """
        import triton
        import triton.language as tl

        @triton.jit
        def mark(place, times):
            for _ in range(times):
                tl.full([2**20], 0, tl.int8)
            tl.store(place, 1)

        for times, value in ((100, 1), (1000, 0)):
            place = torch.zeros(1, device="cuda")
            mark[(1,)](place, times)
            assert place.item() == value, times
    """
    assert on("T4", code).doubts == ()

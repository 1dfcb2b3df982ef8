"""Checks that run on a simulated card, with any release of torch. test_values.py starts them."""

import copy
import ctypes
import inspect
import io
import resource

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from pytest_gpumatrix._emulation import Watch

LARGE = (8192, 8192)


@pytest.fixture(autouse=True)
def reads():
    """Gives the made-up reads since it was last called. A check that expects none need not call it."""
    watch = Watch.current()
    marks = [watch.mark()]

    def since_last_asked():
        marks.append(watch.mark())
        return watch.read(marks[-2])

    torch.manual_seed(0)
    yield since_last_asked
    assert since_last_asked().made_up_reads == ()


def made_up(*shape):
    return torch.randn(LARGE, device="cuda").flatten()[: torch.Size(shape).numel()].view(shape).clone()


def test_a_small_model_trains_as_on_the_cpu():
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.GELU(), torch.nn.Flatten()
    on_cpu = torch.nn.Sequential(*layers, torch.nn.LayerNorm(144), torch.nn.Linear(144, 5))
    on_card = copy.deepcopy(on_cpu).cuda()
    images, labels = torch.randn(6, 3, 8, 8), torch.randint(5, (6,))
    for model, device in ((on_cpu, "cpu"), (on_card, "cuda")):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
            optimizer.step()
    assert_close(on_card.cpu().state_dict(), on_cpu.state_dict(), rtol=1e-4, atol=1e-5)


def test_fp16_overflows_and_its_products_are_summed_in_fp32():
    ones = torch.ones(1, 4096, device="cuda")
    with torch.autocast("cuda"):
        assert (ones @ ones.T).item() == 4096  # summed in fp16, it would stop at 2048
        assert (ones * 5 @ (ones.T * 5)).isinf().item()
    assert (torch.full((2,), 2**-10, device="cuda").half() * 2.0**20).tolist() == [1024, 1024]


def test_numbers_beside_tensors_keep_their_meaning():
    values = torch.tensor([1, 2, 5])
    for formula in (
        lambda t: 2**t,
        lambda t: t // 2,
        lambda t: 7 % t,
        lambda t: t * 0.5,
        lambda t: t[0] + 0.5,
    ):
        assert_close(formula(values.cuda()).cpu(), formula(values))


def test_shapes_that_depend_on_values_are_true():
    values = torch.tensor([3.0, 0, 3, 7], device="cuda")
    assert values.nonzero().tolist() == [[0], [2], [3]]
    assert values.unique().tolist() == [0, 3, 7]
    for _ in range(2):  # the first time, the operator is found to need its own steps' values
        sums = torch.zeros(4, device="cuda").index_put_([values > 0], values[values > 0], accumulate=True)
        assert torch.equal(sums, values)


def test_values_survive_growing_saving_and_writing_in_parts():
    values = torch.empty(4, device="cuda")
    values[:2], values[2:] = 1, 2
    file = io.BytesIO()
    torch.save(values.resize_(1000)[:4], file)
    assert torch.load(io.BytesIO(file.getvalue())).tolist() == [1, 1, 2, 2]


def test_an_index_out_of_range_asserts_only_if_it_is_true():
    table = torch.ones(3, 2, device="cuda")
    functional.embedding(made_up(2).long() + 5, table)
    with pytest.raises(RuntimeError, match="device-side assert"):
        functional.embedding(torch.tensor([5], device="cuda"), table)


def test_an_error_of_torchs_has_one_frame_of_the_simulation_at_most():
    with pytest.raises(RuntimeError, match="cannot be multiplied") as raised:
        torch.ones(2, 3, device="cuda") @ torch.ones(2, 3, device="cuda")
    assert len(raised.traceback) <= 2


def test_a_seed_repeats_the_draws_and_the_cpus_generator_is_left_alone():
    before = torch.get_rng_state()
    first, second = torch.randn(8, device="cuda"), torch.randn(8, device="cuda")
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(0)
    assert torch.randn(8, device="cuda").tolist() == first.tolist() != second.tolist()


def test_a_checkpointed_layer_drops_the_same_elements_twice():
    ones = torch.ones(64, device="cuda", requires_grad=True)
    kept = checkpoint(functional.dropout, ones, use_reentrant=True)
    kept.sum().backward()
    assert ones.grad.tolist() == kept.tolist()
    assert set(kept.tolist()) == {0, 2}


@pytest.mark.skipif(torch.__version__ < "2.1", reason="its attention keeps the seed outside any tensor")
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=["flash", "efficient"])
def test_the_gradient_of_attention_has_the_dropout_of_its_output(dtype):
    query = torch.randn(1, 2, 16, 16, device="cuda", dtype=dtype)
    value = torch.eye(16, device="cuda", dtype=dtype).repeat(1, 2, 1, 1).requires_grad_()
    weights = functional.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    weights.sum().backward()
    assert 0.4 < (weights == 0).float().mean() < 0.6
    assert_close(value.grad[..., 0], weights.sum(2), rtol=1e-2, atol=1e-2)


def test_large_tensors_take_no_memory(reads):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    weights = torch.randn(4, *LARGE, device="cuda", requires_grad=True)
    (weights @ weights).relu().sum().backward()
    weights.grad.cpu()
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100 << 10
    assert reads().made_up_reads


def test_large_gradients_are_summed_in_place_as_on_a_card():
    start = torch.cuda.memory_allocated()
    leaf = torch.randn(LARGE, device="cuda", requires_grad=True)
    shared = leaf * 2
    loss = (shared * 3).sum() + (shared * 4).sum() + (shared * 5).sum()
    del shared
    torch.cuda.reset_peak_memory_stats()
    loss.backward()
    assert round((torch.cuda.max_memory_allocated() - start) / (4 * leaf.numel())) == 3


def test_a_large_mask_stays_all_true():
    for mask in (
        torch.ones(LARGE, dtype=torch.long, device="cuda"),
        torch.ones(LARGE, dtype=torch.bool).cuda(),
    ):
        assert (mask == 1).all()
        assert not (~mask.bool()).any()
        assert torch.cat([mask, mask]).sum() == 2 * mask.numel()
        assert mask[5, :3].tolist() == [1, 1, 1]


def test_a_read_of_a_made_up_value_names_its_line_and_whether_it_may_be_a_size(reads):
    loss = (made_up(3) + 1).t().double().sum()
    assert reads().made_up_reads == ()
    _, line = loss.item(), inspect.currentframe().f_lineno
    seen = reads()
    assert (seen.made_up_reads, seen.made_up_sizes) == ((f"on_the_card.py:{line}",), False)
    made_up(3).nonzero()
    assert reads().made_up_sizes


def test_a_made_up_part_spoils_a_tensor_until_all_of_it_is_written_again(reads):
    values = torch.ones(4, device="cuda")
    values[:2] = made_up(2)
    values[2:] = 3
    values.tolist()
    assert reads().made_up_reads
    assert values.fill_(2).tolist() == [2] * 4


def test_made_up_values_are_plausible(reads):
    zeros = made_up(2, 50_000)
    assert torch.multinomial(zeros.softmax(-1), 1).shape == (2, 1)
    assert (zeros[0, :4] / zeros[0, :4]).isfinite().all()
    assert torch.randn(LARGE, device="cuda").isfinite().all()
    assert zeros.argmax(-1).tolist() == [25_000, 25_000]  # not 0, which often ends a text
    torch.linalg.cholesky(made_up(3, 3))
    assert reads().made_up_reads


def test_what_code_outside_torch_writes_is_made_up_and_nothing_else_is(reads):
    source, target, bystander = (torch.ones(8, device="cuda") for _ in range(3))
    unwritten = torch.empty(8, device="cuda")
    for each in (target, unwritten):
        ctypes.CDLL(None).cudaMemcpy(*map(ctypes.c_void_p, (each[4:].data_ptr(), source.data_ptr(), 16, 3)))
        each.sum().item()
        assert reads().made_up_reads
    assert bystander.sum() == 8


def test_the_programs_modes_do_not_reach_the_cpus_work():
    with torch.device("cuda"), torch.inference_mode(), torch.autocast("cpu"):
        third = torch.full((2, 2), 1 / 3)
        product = third @ third
    assert_close(product.cpu(), torch.full((2, 2), 2 / 9))


@pytest.mark.skipif(torch.__version__ < "2.1", reason="its compiler does not run on every Python")
def test_dynamo_does_not_compile_the_simulation():
    graphs = []

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def masked_sum(values):
        return (values[values > 0] * 2).sum()

    assert masked_sum(torch.tensor([1.0, -1, 2], device="cuda")) == 6
    assert all("as_strided" not in graph.code and "copy_" not in graph.code for graph in graphs)
    assert len(graphs) == 2


@pytest.mark.parametrize("kind", ["nf4", "fp4"])
def test_a_4bit_layer_multiplies_by_nearly_its_weights(kind):
    bitsandbytes = pytest.importorskip("bitsandbytes")
    layer = bitsandbytes.nn.Linear4bit(256, 128, bias=False, compute_dtype=torch.float16, quant_type=kind)
    weight, layer = layer.weight.data.clone(), layer.cuda()
    for rows in (1, 4, 2000):  # each takes another of its kernels
        inputs = torch.randn(rows, 256).half()
        expected = inputs.float() @ weight.T
        assert 0.03 < (layer(inputs.cuda()).cpu() - expected).norm() / expected.norm() < 0.2


def test_an_8bit_layer_keeps_its_outliers():
    bitsandbytes = pytest.importorskip("bitsandbytes")
    layer = bitsandbytes.nn.Linear8bitLt(96, 64, bias=False, has_fp16_weights=False, threshold=6.0)
    weight, layer, inputs = layer.weight.data.clone(), layer.cuda(), torch.randn(5, 96).half()
    inputs[:, 7] = 50
    expected = inputs.float() @ weight.T
    assert 0 < (layer(inputs.cuda()).cpu() - expected).norm() / expected.norm() < 0.01


@pytest.mark.parametrize(("name", "tolerance"), [("PagedAdamW32bit", 1e-3), ("AdamW8bit", 0.1)])
def test_the_optimizers_of_bitsandbytes_follow_adam(name, tolerance):
    bitsandbytes = pytest.importorskip(
        "bitsandbytes", minversion="0.42"
    )  # older ones round their state badly
    on_cpu, on_card = torch.zeros(400, 256), torch.zeros(400, 256, device="cuda")
    optimizers = torch.optim.AdamW([on_cpu]), getattr(bitsandbytes.optim, name)([on_card])
    for _ in range(3):
        on_cpu.grad = torch.rand(400, 256) + 0.1
        on_card.grad = on_cpu.grad.cuda()
        for optimizer in optimizers:
            optimizer.step()
    assert (on_card.cpu() - on_cpu).norm() / on_cpu.norm() < tolerance

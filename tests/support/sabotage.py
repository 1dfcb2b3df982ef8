"""A pytest plugin that runs each check of the suite again on libraries that misbehave.

It runs inside a CPU stack, under a fake driver. The libraries are patched, never the suite's verdicts.
"""

import contextlib
import json
import math
import os
import pkgutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

#: These run on a CPU in place of the card that they ask for, so that their numbers can be spoiled too.
BORROWED = (
    "test_kernel_launch",
    "test_matmul_tf32",
    "test_flash_attention",
    "test_matmul_fp8",
    "test_flex_attention",
    "test_triton_kernel",
    "test_torch_compile",
    "test_paged_optimizer",
    "test_paged_8bit_optimizer",
)
#: Parameters that repeat the same code, and run only on sound libraries.
REPEATS = ("gpt_bigcode", "fp4", "plain", "-fp32")
SPECIAL = {
    "fp16-fallback": ("test_int8_wide_layer_stays_finite", "test_int8_backward_under_autocast"),
    "no-outlier-split": ("test_int8_forward",),
    "one-wrong-value": ("test_matmul_fp16",),
    "not-compiled": ("test_torch_compile",),
    "no-launches": ("test_kernel_launch",),
}
ON_CUDA = {
    "cpu-fallback": None,
    "cpu-only-torch": ("test_matmul_fp32",),
    "no-kernels": ("test_matmul_fp32",),
    "old-driver": ("test_matmul_fp32",),
    "unknown-cuda-error": ("test_matmul_fp32",),
}
_CUDA_ERRORS = {
    "no-kernels": "CUDA error: no kernel image is available for execution on the device",
    "old-driver": "The NVIDIA driver on your system is too old (found version 11040).",
    "unknown-cuda-error": "CUDA error: an illegal instruction was encountered",
}
_IDLE_WATCH = SimpleNamespace(read=lambda: SimpleNamespace(launches=7))
_outcomes = {}


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc):
    metafunc.parametrize("sabotage", ["sound", "wrong", "nan", *SPECIAL, *ON_CUDA], indirect=True)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if _is_wanted(item)]
    for item in items:
        if item.callspec.params["sabotage"] not in ON_CUDA:
            item.callspec.params["device"] = "cpu"


def _is_wanted(item):
    params, name = item.callspec.params, item.originalname
    kind = params["sabotage"]
    if "device" not in params or name == "test_torch_extension":
        return False
    if kind != "sound" and any(word in item.callspec.id for word in REPEATS):
        return False
    if kind in ON_CUDA:
        return params["device"] == "cuda" and name in (ON_CUDA[kind] or [name])
    return (params["device"] == "cpu" or name in BORROWED) and name in SPECIAL.get(kind, [name])


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    outcome = (yield).get_result().outcome
    if call.when == "call" or outcome != "passed":
        kind = item.callspec.params["sabotage"]
        name = item.name.replace(f"-{kind}]", "]")
        _outcomes.setdefault(kind, {})[name] = [outcome, str(call.excinfo.value) if call.excinfo else ""]


def pytest_sessionfinish():
    Path(os.environ["SABOTAGE_OUTCOMES"]).write_text(json.dumps(_outcomes), encoding="utf-8")


@pytest.fixture(autouse=True)
def sabotage(request, monkeypatch):
    import bitsandbytes  # noqa: F401 (before torch claims to have CUDA)
    import torch

    # Tracing needs no Triton.
    compile_ = torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, **options: compile_(f, backend="eager", **options))
    _fake_triton(monkeypatch)
    kind = request.param
    if kind == "wrong":
        _spoil(request.node.path.stem, monkeypatch, lambda tensor: tensor * 1.25)
    elif kind == "nan":
        _spoil(
            request.node.path.stem, monkeypatch, lambda tensor: tensor * (1 + _one_value(tensor, math.nan))
        )
    elif kind == "one-wrong-value":
        _spoil(request.node.path.stem, monkeypatch, lambda tensor: tensor + _one_value(tensor, 8.0))
    elif kind == "not-compiled":
        monkeypatch.setattr(torch, "compile", lambda function, **options: function)
    elif kind == "no-outlier-split":
        _after(monkeypatch, "bitsandbytes.nn.Linear8bitLt.__init__", _forget_threshold)
    elif kind == "fp16-fallback":
        monkeypatch.setattr("bitsandbytes.matmul", _fp16_fallback())
    elif kind == "no-launches":
        monkeypatch.setattr("gpumatrix.suite._launches.Watch.current", lambda: _IDLE_WATCH)
    elif kind in ON_CUDA and kind != "cpu-only-torch":
        _fall_back_to_cpu(monkeypatch, _CUDA_ERRORS.get(kind))


def _fake_triton(monkeypatch):
    """A CPU has neither Triton nor a backward pass for flex attention."""
    import torch

    def multiply(left, right, result):
        result.copy_(torch.matmul(left.float(), right.float()))

    def attend(*inputs, block_mask):
        return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)

    for module in ("test_compile", "test_attention", "test_triton"):
        monkeypatch.setattr(f"gpumatrix.suite.{module}.need_triton", lambda: None)
    monkeypatch.setitem(sys.modules, "gpumatrix.suite._triton_kernel", SimpleNamespace(multiply=multiply))
    monkeypatch.setattr("torch.nn.attention.flex_attention.flex_attention", attend)


def _forget_threshold(result, layer, *args):
    layer.state.threshold = 0.0


def _one_value(tensor, value):
    zeros = tensor.new_zeros(tensor.shape)
    zeros.view(-1)[-1] = value
    return zeros


def _after(monkeypatch, target, change):
    """Passes what the function at this dotted path returns, and its arguments, through `change`."""
    original = pkgutil.resolve_name(target)
    monkeypatch.setattr(target, lambda *args, **kwargs: change(original(*args, **kwargs), *args))


def _spoil(module, monkeypatch, spoil):
    import torch

    def output(result, *args):
        return result if result.dtype == torch.float64 else spoil(result)  # references are not spoiled

    def weights(result, optimizer, group, weight, *positions):
        weight.data = spoil(weight.data)

    def compiled(function, *args):
        return lambda values: (spoil(function(values)[0]), True)

    def loaded(model, *args):
        for name, weight in model.named_parameters():
            weight.data = spoil(weight.data) if "lora_" in name else weight.data
        return model

    layers = {"bitsandbytes.matmul": output, "bitsandbytes.matmul_4bit": output}
    targets = {
        "test_kernels": {"torch.Tensor.square": output},
        "test_matmul": {"torch.matmul": output, "torch._scaled_mm": output},
        "test_triton": {"torch.matmul": output},
        "test_convolution": {"torch.nn.functional.conv2d": output},
        "test_mixed_precision": {"torch.amp.GradScaler.scale": output},
        "test_attention": {"torch.nn.functional.scaled_dot_product_attention": output},
        "test_compile": {"torch.compile": compiled},
        "test_bitsandbytes": {"bitsandbytes.functional.dequantize_blockwise": output},
        "test_optimizers": {"bitsandbytes.optim.optimizer.Optimizer2State.update_step": weights},
        "test_lora": {**layers, "peft.PeftModel.from_pretrained": loaded},
    }
    for target, change in targets.get(module, layers).items():
        _after(monkeypatch, target, change)


def _fall_back_to_cpu(monkeypatch, error):
    """torch says yes to every request for a GPU, and leaves the tensors where they are."""
    import torch
    from transformers import AutoModelForCausalLM

    move, load = torch.Tensor.to, AutoModelForCausalLM.from_pretrained

    def on_cpu(value):
        return torch.device("cpu") if isinstance(value, torch.device) else value

    def to(tensor, *args, **kwargs):
        return move(tensor, *map(on_cpu, args), **{key: on_cpu(value) for key, value in kwargs.items()})

    def init():
        if error:
            raise RuntimeError(error)

    for module in ("test_int8", "test_4bit"):  # a CPU is slow to quantize a GPU's large layers
        monkeypatch.setattr(f"gpumatrix.suite.{module}.timed_shape", lambda device: (512, 256))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "init", init)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(
        AutoModelForCausalLM, "from_pretrained", lambda *a, **k: load(*a, **{**k, "device_map": {"": "cpu"}})
    )


def _fp16_fallback():
    """The two mistakes of the old 8-bit fallback: it scales after the sum, and mixes types going back."""
    import torch

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, inputs, codes, scales):
            context.weight = (codes * scales[:, None]).to(inputs.dtype)
            sums = torch.nn.functional.linear(inputs, codes.to(inputs.dtype))
            return (sums * scales).to(sums.dtype)

        @staticmethod
        def backward(context, gradient):
            return gradient @ context.weight, None, None

    return lambda inputs, weight, bias, state: Product.apply(inputs, state.CB, state.SCB / 127) + bias.half()

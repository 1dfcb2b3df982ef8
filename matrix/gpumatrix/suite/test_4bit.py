"""The 4-bit linear layer of bitsandbytes, in NF4 and FP4."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pytest

from ._layers import Layer, four_bit_layer
from ._marks import BITSANDBYTES, runs_on
from ._timing import time_on_gpu, timed_shape
from ._verify import verify

if TYPE_CHECKING:
    import torch

pytestmark = pytest.mark.quick

# Sixteen levels lose about a tenth of the weights, which would hide a fault in the product. So the weights
# are held against the originals, and the product, tightly, against fp32 on the weights that are left.
_WEIGHT_TOLERANCES = {"nf4": 0.12, "fp4": 0.16}
_PRODUCT_TOLERANCE = 0.02
_each_format = pytest.mark.parametrize("quant_type", list(_WEIGHT_TOLERANCES))


@pytest.mark.feature("4bit-inference")
@_each_format
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_4bit_forward(device: torch.device, quant_type: str, request: pytest.FixtureRequest) -> None:
    """A prompt and a single token take different kernels."""
    layer = _verified_layer(device, quant_type, timed_shape(request))
    layer.quantized.eval()

    for name, rows in (("prompt", 256), ("one token", 1)):
        inputs = layer.inputs(rows)
        placed = inputs.to(device)
        layer.verify_output(layer.forward(placed), inputs, _PRODUCT_TOLERANCE)
        time_on_gpu(request, name, partial(layer.quantized, placed))


@pytest.mark.feature("4bit-inference")
@_each_format
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_4bit_small_batch(device: torch.device, quant_type: str) -> None:
    """A few rows at once take the fused tensor-core kernel, where the library and the card have one."""
    layer = _verified_layer(device, quant_type, (512, 256))
    layer.quantized.eval()
    inputs = layer.inputs(16)

    layer.verify_output(layer.forward(inputs.to(device)), inputs, _PRODUCT_TOLERANCE)


@pytest.mark.feature("qlora-training")
@_each_format
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_4bit_backward(device: torch.device, quant_type: str, request: pytest.FixtureRequest) -> None:
    layer = _verified_layer(device, quant_type, timed_shape(request))
    inputs = layer.inputs(256)
    placed = inputs.clone().to(device).requires_grad_()

    output = layer.forward(placed)

    layer.verify_output(output, inputs, _PRODUCT_TOLERANCE)
    layer.verify_backward(output, placed, _PRODUCT_TOLERANCE)
    upstream = output.detach()
    time_on_gpu(request, "forward and backward", lambda: layer.quantized(placed).backward(upstream))


def _verified_layer(device: torch.device, quant_type: str, shape: tuple[int, int]) -> Layer:
    layer = four_bit_layer(device, *shape, quant_type)
    from bitsandbytes.functional import dequantize_4bit

    packed = layer.quantized.weight
    restored = dequantize_4bit(packed.data, packed.quant_state)
    verify(
        "the restored weights", restored, layer.weight, on=device, tolerance=_WEIGHT_TOLERANCES[quant_type]
    )
    return replace(layer, weight=restored.cpu().float())

"""The 8-bit linear layer of bitsandbytes (LLM.int8)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ._layers import Layer, int8_layer
from ._marks import BITSANDBYTES, runs_on
from ._timing import time_on_gpu, timed_shape

if TYPE_CHECKING:
    import torch

pytestmark = pytest.mark.quick

# Rounding weights and inputs to 8 bits costs 1%. Outliers that are rounded with the rest cost 3% or more.
_TOLERANCE = 0.02
_with_and_without_outliers = pytest.mark.parametrize("outliers", [False, True], ids=["plain", "outliers"])


@pytest.mark.feature("int8-inference")
@_with_and_without_outliers
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_int8_forward(device: torch.device, outliers: bool, request: pytest.FixtureRequest) -> None:
    layer = int8_layer(device, *timed_shape(request))
    layer.quantized.eval()
    inputs = _inputs(layer, outliers)
    placed = inputs.to(device)

    layer.verify_output(layer.forward(placed), inputs, _TOLERANCE)

    time_on_gpu(request, "forward", lambda: layer.quantized(placed))


@pytest.mark.feature("int8-inference")
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_int8_wide_layer_stays_finite(device: torch.device) -> None:
    """Each input row has the signs of a weight row, so that 4096 products add up and none cancel.

    Uniform weights have 8-bit codes of 63 on average. Summed before they are scaled, they reach
    4096 * 0.5 * 63, twice the largest fp16 number. The true result is about 16.
    """
    layer = int8_layer(device, 4096, 256)
    layer.quantized.eval()
    inputs = (layer.weight[:16].sign() * 0.5).half()

    layer.verify_output(layer.forward(inputs.to(device)), inputs, _TOLERANCE)


@pytest.mark.feature("int8-training")
@_with_and_without_outliers
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_int8_backward(device: torch.device, outliers: bool, request: pytest.FixtureRequest) -> None:
    layer = int8_layer(device, *timed_shape(request))
    inputs = _inputs(layer, outliers)
    placed = inputs.clone().to(device).requires_grad_()

    output = layer.forward(placed)

    layer.verify_output(output, inputs, _TOLERANCE)
    layer.verify_backward(output, placed, _TOLERANCE)
    upstream = output.detach()
    time_on_gpu(request, "forward and backward", lambda: layer.quantized(placed).backward(upstream))


@pytest.mark.feature("int8-training")
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_int8_backward_under_autocast(device: torch.device) -> None:
    """An fp32 input under fp16 autocast, as a layer norm hands it on in 8-bit LoRA training."""
    import torch

    layer = int8_layer(device, 512, 256)
    inputs = layer.inputs(32).float()
    placed = inputs.clone().to(device).requires_grad_()

    with torch.autocast(device.type, dtype=torch.float16):
        output = layer.forward(placed)

    layer.verify_output(output, inputs, _TOLERANCE)
    layer.verify_backward(output, placed, _TOLERANCE)  # outside autocast, as in every training loop


def _inputs(layer: Layer, outliers: bool) -> torch.Tensor:
    inputs = layer.inputs(256)
    if outliers:
        inputs[:, 3], inputs[:, 200] = 40, -40
    return inputs

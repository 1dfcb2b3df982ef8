"""A convolution, forward and backward, which on a card is cuDNN's work."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ._compat import need_fp16_matmul
from ._marks import runs_on
from ._verify import verify, verify_dtype

if TYPE_CHECKING:
    import torch

pytestmark = [pytest.mark.feature("convolution"), pytest.mark.quick]

_TOLERANCE = 5e-3  # from 8.0, cuDNN rounds fp32 to TF32 by default, which is as coarse as fp16


@pytest.mark.parametrize("precision", ["float32", "float16"], ids=["fp32", "fp16"])
@runs_on("cpu", "cuda")
def test_convolution(device: torch.device, precision: str) -> None:
    import torch

    dtype = getattr(torch, precision)
    if dtype == torch.float16:
        need_fp16_matmul(device)
    values = [torch.randn(shape).to(dtype) for shape in ((4, 16, 16, 16), (32, 16, 3, 3))]
    upstream = torch.randn(4, 32, 16, 16).to(dtype)
    plain = [tensor.double().requires_grad_() for tensor in values]
    reference = torch.nn.functional.conv2d(*plain, padding=1)
    reference.backward(upstream.double())
    inputs = [tensor.to(device).requires_grad_() for tensor in values]

    output = torch.nn.functional.conv2d(*inputs, padding=1)
    output.backward(upstream.to(device))

    verify("the output", output, reference, on=device, tolerance=_TOLERANCE)
    verify_dtype("the output", output, dtype)
    for name, tensor, twin in zip(("images", "filters"), inputs, plain):
        verify(f"the gradient of the {name}", tensor.grad, twin.grad, on=device, tolerance=_TOLERANCE)

"""Matrix products in each floating-point format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from pytest_gpumatrix import note

from ._compat import fp8_product, fp8_type, need_fp16_matmul
from ._marks import runs_on
from ._verify import relative_error, verify, verify_dtype

if TYPE_CHECKING:
    import torch

pytestmark = pytest.mark.quick

_FP32_TOLERANCE = 1e-5  # TF32 is 30 times further off


@pytest.mark.feature("matmul")
@runs_on("cpu", "cuda")
def test_matmul_fp32(device: torch.device) -> None:
    import torch

    _multiply(device, torch.float32, tolerance=_FP32_TOLERANCE)


@pytest.mark.feature("matmul")
@runs_on("cpu", "cuda")
def test_matmul_fp16(device: torch.device) -> None:
    """It has no floor: a card without fp16 arithmetic stores fp16 and computes in fp32."""
    import torch

    need_fp16_matmul(device)
    _multiply(device, torch.float16, tolerance=5e-3)


@pytest.mark.feature("bf16")
@runs_on("cpu", "cuda", cc=">=5.3")  # below it, cuBLAS refuses the type
def test_matmul_bf16(device: torch.device, request: pytest.FixtureRequest) -> None:
    import torch

    if device.type == "cuda" and request.getfixturevalue("gpu").cc.major < 8:
        note("it runs slowly: this card has no bf16 units")
    _multiply(device, torch.bfloat16, tolerance=3e-2)  # torch 2.0 also sums in bf16 on a CPU


@pytest.mark.feature("tf32")
@runs_on("cuda", features=["tf32"])
def test_matmul_tf32(device: torch.device) -> None:
    import torch

    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        error = _multiply(device, torch.float32, tolerance=5e-3, size=1024)
    finally:
        torch.set_float32_matmul_precision(before)

    assert error > _FP32_TOLERANCE, "the product has the full precision of fp32, so TF32 was not used"


@pytest.mark.feature("fp8")
@runs_on("cuda", features=["fp8"])
def test_matmul_fp8(device: torch.device) -> None:
    """The reference starts from the rounded values, so only the product and its scales are judged."""
    import torch

    left, right = torch.randn(2, 256, 256).to(fp8_type())
    scales = torch.tensor(0.5), torch.tensor(3.0)
    reference = (left.double() * scales[0]) @ (right.double() * scales[1]).T

    product = fp8_product(left.to(device), right.to(device).T, *(scale.to(device) for scale in scales))

    verify("the product", product, reference, on=device, tolerance=5e-3)


def _multiply(device: torch.device, dtype: torch.dtype, *, tolerance: float, size: int = 256) -> float:
    import torch

    left, right = torch.randn(2, size, size).to(dtype)
    reference = left.double() @ right.double()

    product = torch.matmul(left.to(device), right.to(device))

    verify("the product", product, reference, on=device, tolerance=tolerance)
    verify_dtype("the product", product, dtype)
    return relative_error(product, reference)

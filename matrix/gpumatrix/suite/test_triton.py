"""A hand-written Triton kernel, as libraries of fused kernels ship them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ._marks import runs_on
from ._triton import TRITON_CARDS, need_triton
from ._verify import verify

if TYPE_CHECKING:
    import torch

pytestmark = pytest.mark.feature("triton")


@runs_on("cuda", cc=TRITON_CARDS)
def test_triton_kernel(device: torch.device) -> None:
    """`tl.dot` is where Triton's code differs most from one card to the next."""
    import torch

    need_triton()
    from ._triton_kernel import multiply

    left, right = torch.randn(2, 128, 128).half()
    product = torch.zeros(128, 128).to(device)

    multiply(left.to(device), right.to(device), product)

    verify("the product", product, left.double() @ right.double(), on=device, tolerance=1e-3)

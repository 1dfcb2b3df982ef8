"""The installed torch has kernels that this card can load."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ._marks import runs_on
from ._verify import verify

if TYPE_CHECKING:
    import torch

pytestmark = [pytest.mark.feature("cuda-kernels"), pytest.mark.quick]


@runs_on("cuda")
def test_kernel_launch(device: torch.device) -> None:
    """Element-wise and reducing kernels are torch's own, where a matmul would run NVIDIA's."""
    import torch

    values = torch.randn(64, 1024)

    result = (values.to(device) * 2 + 1).square().sum(dim=1)

    verify("the sums", result, (values.double() * 2 + 1).square().sum(dim=1), on=device, tolerance=1e-5)

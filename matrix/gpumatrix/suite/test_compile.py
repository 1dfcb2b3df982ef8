"""`torch.compile` with its default back end, which builds Triton kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ._compat import COMPILE_REFUSALS, is_compiling_probe
from ._marks import runs_on
from ._refusals import unsupported_on
from ._triton import TRITON_CARDS, need_triton
from ._verify import verify

if TYPE_CHECKING:
    import torch

pytestmark = pytest.mark.feature("torch-compile")


@runs_on("cuda", cc=TRITON_CARDS)
def test_torch_compile(device: torch.device) -> None:
    import torch

    is_compiling = is_compiling_probe()

    def gated_sum(values: torch.Tensor) -> tuple[torch.Tensor, bool]:
        return (values * values.sigmoid()).sum(dim=1), is_compiling()

    with unsupported_on(COMPILE_REFUSALS):
        compiled = torch.compile(gated_sum, fullgraph=True)
    need_triton()
    values = torch.randn(32, 128)
    reference, _ = gated_sum(values.double())

    result, was_compiled = compiled(values.to(device))

    verify("the compiled function's result", result, reference, on=device, tolerance=1e-4)
    assert was_compiled, "torch.compile ran the function without compiling it"

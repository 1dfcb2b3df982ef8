"""The 8-bit and paged optimizers of bitsandbytes, against torch's AdamW on the same gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

from pytest_gpumatrix import Gpu, note

from ._compat import bitsandbytes_for, optimizer_8bit_refusal, paged_optimizer_class
from ._launches import computed_on
from ._marks import BITSANDBYTES, runs_on
from ._timing import time_on_gpu
from ._verify import verify, verify_device, verify_dtype

if TYPE_CHECKING:
    import torch

_SHAPE = (512, 256)  # bitsandbytes pages the state of a parameter from 100,000 elements
_STEPS = 10
_SETTINGS = {"lr": 1e-2, "betas": (0.9, 0.999), "eps": 1e-8, "weight_decay": 1e-2}
# An fp32 state differs from torch's by the kernel's fast power function (2e-4) and by when the decay is
# applied (1e-4). An 8-bit state is rounded by 1% a step. A state that is lost between steps costs over 50%.
_TOLERANCE_32BIT = 5e-3
_TOLERANCE_8BIT = 0.08


@pytest.mark.quick
@pytest.mark.feature("8bit-optimizers")
@runs_on("cpu", "cuda", libraries=BITSANDBYTES)
def test_8bit_optimizer(device: torch.device, request: pytest.FixtureRequest) -> None:
    import torch

    adamw = bitsandbytes_for(device).optim.AdamW8bit
    with optimizer_8bit_refusal(device):
        optimizer = _verified_steps(adamw, device, _TOLERANCE_8BIT)

    verify_device("the optimizer's state", _moments(optimizer), device)
    for moment in _moments(optimizer):
        verify_dtype("the optimizer's state", moment, torch.uint8)
    time_on_gpu(request, "step", optimizer.step)


# The paged checks have no CPU half: there the library pages nothing, and would seem to work.
@pytest.mark.quick
@pytest.mark.managed_memory
@pytest.mark.feature("paged-optimizers")
@runs_on("cuda", libraries=BITSANDBYTES)
def test_paged_optimizer(device: torch.device, gpu: Gpu) -> None:
    import torch

    _check_paged("PagedAdamW32bit", device, gpu, torch.float32, _TOLERANCE_32BIT)


@pytest.mark.managed_memory
@pytest.mark.feature("paged-optimizers")
@runs_on("cuda", libraries=BITSANDBYTES)
def test_paged_8bit_optimizer(device: torch.device, gpu: Gpu) -> None:
    import torch

    _check_paged("PagedAdamW8bit", device, gpu, torch.uint8, _TOLERANCE_8BIT)


def _check_paged(name: str, device: torch.device, gpu: Gpu, dtype: torch.dtype, tolerance: float) -> None:
    if not gpu.prefetch:
        note("paging brings no relief: this device cannot oversubscribe its memory")

    optimizer = _verified_steps(paged_optimizer_class(device, name), device, tolerance)

    # torch takes managed memory for the CPU's, so the state's device says nothing.
    for moment in _moments(optimizer):
        is_paged = getattr(moment, "is_paged", False)  # apart, or a failing assert would print the tensor
        assert is_paged, f"{name} did not page its state"
        verify_dtype("the optimizer's state", moment, dtype)


def _verified_steps(optimizer_class: Any, device: torch.device, tolerance: float) -> Any:
    import torch

    start = torch.randn(_SHAPE) * 0.1
    # No gradient is near zero, where Adam's quotient would magnify rounding without limit.
    gradients = [torch.randn(_SHAPE).sign() * (0.5 + torch.rand(_SHAPE)) for _ in range(_STEPS)]
    reference = torch.nn.Parameter(start.clone())
    parameter = torch.nn.Parameter(start.clone().to(device))
    plain = torch.optim.AdamW([reference], **_SETTINGS)
    optimizer = optimizer_class([parameter], **_SETTINGS)

    for gradient in gradients:
        reference.grad, parameter.grad = gradient, gradient.clone().to(device)
        plain.step()
        with computed_on(device, "the optimizer's step"):
            optimizer.step()

    # The change, since the weights themselves would look right had nothing moved them.
    change = parameter.detach() - start.to(device)
    verify("the weights' change", change, reference.detach() - start, on=device, tolerance=tolerance)
    return optimizer


def _moments(optimizer: Any) -> list[torch.Tensor]:
    (state,) = optimizer.state.values()
    return [state["state1"], state["state2"]]

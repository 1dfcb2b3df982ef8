"""The two questions that every check asks: are the numbers right, and where were they computed?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pytest_gpumatrix import about_numbers

if TYPE_CHECKING:
    import torch

#: One element may be this many tolerances off, measured against the reference's largest element.
_PEAK_ALLOWANCE = 5


def verify(
    what: str, result: torch.Tensor, reference: torch.Tensor, *, on: torch.device, tolerance: float
) -> None:
    """`result` lies on the device, is finite, and is within `tolerance` of the reference."""
    __tracebackhide__ = True
    about_numbers()  # so that a simulation which made them up gives no pass
    verify_device(what, [result], on)
    if result.shape != reference.shape:
        raise AssertionError(f"{what}: the shape is {tuple(result.shape)}, not {tuple(reference.shape)}")
    result, reference = _exact(result), _exact(reference)
    _verify_finite(what, result)
    # Written so that a reference of zeros or NaN fails too.
    error = relative_error(result, reference)
    if not error <= tolerance:
        raise AssertionError(f"{what}: the relative error is {error:.3g}, and the tolerance {tolerance:g}")
    # A few wrong elements vanish in the norm of a large tensor.
    peak = float((result - reference).abs().max() / reference.abs().max())
    if not peak <= _PEAK_ALLOWANCE * tolerance:
        raise AssertionError(f"{what}: one element is off by {peak:.3g} of the largest, beyond the tolerance")


def verify_device(what: str, tensors: Iterable[torch.Tensor], device: torch.device) -> None:
    __tracebackhide__ = True
    found = sorted({str(tensor.device) for tensor in tensors})
    if found != [str(device)]:
        raise AssertionError(f"{what}: expected on {device}, found on {', '.join(found) or 'no device'}")


def verify_dtype(what: str, tensor: torch.Tensor, dtype: torch.dtype) -> None:
    __tracebackhide__ = True
    if tensor.dtype != dtype:
        raise AssertionError(f"{what}: the type is {tensor.dtype}, not {dtype}")


def verify_loss_falls(losses: Sequence[float], *, to: float) -> None:
    """The last loss is at most `to` times the first."""
    __tracebackhide__ = True
    if not losses[-1] <= to * losses[0]:
        raise AssertionError(
            f"the loss went from {losses[0]:.3g} to {losses[-1]:.3g}, not below {to:.0%} of it"
        )


def relative_error(result: torch.Tensor, reference: torch.Tensor) -> float:
    return float((_exact(result) - _exact(reference)).norm() / _exact(reference).norm())


def _exact(tensor: torch.Tensor) -> torch.Tensor:
    """On the CPU, so that the device under test does not judge itself."""
    return tensor.detach().cpu().double()


def _verify_finite(what: str, tensor: torch.Tensor) -> None:
    __tracebackhide__ = True
    if count := int((~tensor.isfinite()).sum()):
        raise AssertionError(f"{what}: {count} of {tensor.numel()} values are non-finite (inf or NaN)")

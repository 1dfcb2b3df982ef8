"""Formulas for the operators that have no CPU code, in some or all of torch's releases.

Each takes the arguments that it needs by their names in the operator's schema, with fp16 and bf16 widened to
fp32, and answers with the operator's first results. The others are made up.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import attention

_aten = torch.ops.aten


def _convolution(
    self: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int
) -> Tensor:
    return torch.convolution(self, weight, None, stride, padding, dilation, False, [0] * len(stride), groups)


def _transposed_convolution(
    self: Tensor, weight: Tensor, stride: Any, padding: Any, output_padding: Any, dilation: Any, groups: int
) -> Tensor:
    return torch.convolution(self, weight, None, stride, padding, dilation, True, output_padding, groups)


def _depthwise_convolution(
    self: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Any, dilation: Any
) -> Tensor:
    return torch.convolution(
        self, weight, bias, stride, padding, dilation, False, [0] * len(stride), self.shape[1]
    )


def _batch_norm(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    exponential_average_factor: float,
    epsilon: float,
) -> Any:
    statistics = running_mean, running_var
    return torch.native_batch_norm(
        input, weight, bias, *statistics, training, exponential_average_factor, epsilon
    )


def _native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Any:
    """Outside training, only the CUDA code returns the statistics, which the backward pass gets back."""
    results = _batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)
    return results if training else (results[0], running_mean, (running_var + eps).rsqrt())


def _batch_norm_backward(
    input: Tensor, grad_output: Tensor, weight: Tensor, save_mean: Tensor, save_var: Tensor, epsilon: float
) -> Any:
    saved = None, None, save_mean, save_var
    return _aten.native_batch_norm_backward(grad_output, input, weight, *saved, True, epsilon, [True] * 3)


def _rms_norm(input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None) -> Any:
    mean_square = input.square().mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    inverse = (mean_square + (torch.finfo(input.dtype).eps if eps is None else eps)).rsqrt()
    return input * inverse * (1 if weight is None else weight), inverse


def _rms_norm_backward(
    grad_out: Tensor, input: Tensor, normalized_shape: list[int], rstd: Tensor, weight: Tensor | None
) -> Any:
    normalized, upstream = input * rstd, grad_out * (1 if weight is None else weight)
    along = (upstream * normalized).mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    return (upstream - normalized * along) * rstd, (grad_out * normalized).sum_to_size(normalized_shape)


def _softmax(self: Tensor, dim: int) -> Tensor:
    return self.softmax(dim)


def _log_softmax(self: Tensor, dim: int) -> Tensor:
    return self.log_softmax(dim)


def _log_sigmoid_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    return grad_output * (-self).sigmoid()


def _scaled_product(
    self: Tensor, mat2: Tensor, scale_a: Any = None, scale_b: Any = None, bias: Tensor | None = None
) -> Tensor:
    """One scale for a whole matrix, or one for each row and column. Other recipes do not broadcast."""
    product = self.float() @ mat2.float()
    for scale in (scale_a, scale_b):
        (factor,) = scale if isinstance(scale, list) else [1 if scale is None else scale]
        product = product * factor
    return product if bias is None else product + bias


def _integer_product(self: Tensor, mat2: Tensor) -> Tensor:
    return self.double() @ mat2.double()


def _unscale(self: list[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    for gradient in self:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inv_scale.reshape(()))


def _update_scale(
    self: Tensor,
    growth_tracker: Tensor,
    found_inf: Tensor,
    scale_growth_factor: float,
    scale_backoff_factor: float,
    growth_interval: int,
) -> None:
    growth_tracker.add_(1)
    if found_inf:
        self.mul_(scale_backoff_factor)
        growth_tracker.zero_()
    elif growth_tracker == growth_interval:
        self.copy_(torch.where((self * scale_growth_factor).isfinite(), self * scale_growth_factor, self))
        growth_tracker.zero_()


FORMULAS: dict[str, Callable[..., Any]] = {
    **attention.FORMULAS,
    "cudnn_convolution": _convolution,
    "cudnn_convolution_transpose": _transposed_convolution,
    "_conv_depthwise2d": _depthwise_convolution,
    "conv_depthwise3d": _depthwise_convolution,
    "native_batch_norm": _native_batch_norm,
    "cudnn_batch_norm": _batch_norm,
    "cudnn_batch_norm_backward": _batch_norm_backward,
    "_fused_rms_norm": _rms_norm,
    "_fused_rms_norm_backward": _rms_norm_backward,
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "log_sigmoid_backward": _log_sigmoid_backward,
    "_scaled_mm": _scaled_product,
    "_scaled_mm_v2": _scaled_product,
    "_int_mm": _integer_product,
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
}

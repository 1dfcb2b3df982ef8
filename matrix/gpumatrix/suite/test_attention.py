"""Each back end of `scaled_dot_product_attention`, and flex attention, forward and backward."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from pytest_gpumatrix import unsupported

from ._compat import ATTENTION_REFUSALS, COMPILE_REFUSALS, flex_attention_module, only_attention_backend
from ._marks import runs_on
from ._refusals import line_with, unsupported_on
from ._triton import TRITON_CARDS, need_triton
from ._verify import verify

if TYPE_CHECKING:
    import torch

_SHAPE = (2, 4, 128, 64)  # batch, heads, tokens, head size: within the limits of every back end
_TOLERANCE = 1e-2


@pytest.mark.quick
@pytest.mark.feature("attention")
@runs_on("cpu", "cuda")
def test_math_attention(device: torch.device) -> None:
    _check_backend("math", device)


@pytest.mark.quick
@pytest.mark.feature("attention")
@runs_on("cuda", cc=">=5.0")
def test_efficient_attention(device: torch.device) -> None:
    _check_backend("efficient", device)


@pytest.mark.quick
@pytest.mark.feature("flash-attention")
@runs_on("cuda", cc=">=8.0")
def test_flash_attention(device: torch.device) -> None:
    _check_backend("flash", device)


@pytest.mark.feature("flash-attention")
@runs_on("cuda", cc=">=8.0")
def test_cudnn_attention(device: torch.device) -> None:
    """cuDNN's own flash attention."""
    _check_backend("cudnn", device)


@pytest.mark.feature("flex-attention")
@runs_on("cuda", cc=TRITON_CARDS)
def test_flex_attention(device: torch.device) -> None:
    """Compiled, as only then does it build fused kernels, whose tiles must fit the card's shared memory."""
    import torch

    flex = flex_attention_module()
    with unsupported_on(COMPILE_REFUSALS):
        compiled = torch.compile(flex.flex_attention, fullgraph=True)
    need_triton()

    def attend(inputs: list[torch.Tensor]) -> torch.Tensor:
        tokens, place = _SHAPE[2], inputs[0].device
        causal = flex.create_block_mask(lambda _b, _h, q, k: q >= k, None, None, tokens, tokens, place)
        return compiled(*inputs, block_mask=causal)

    _verified_output(attend, device)


def _check_backend(backend: str, device: torch.device) -> None:
    output = _verified_output(partial(_attend, backend), device)

    used = _fused_backend(output.grad_fn) or "math"
    assert used == backend, f"torch was asked for {backend} attention and ran {used} attention"


def _verified_output(
    attend: Callable[[list[torch.Tensor]], torch.Tensor], device: torch.device
) -> torch.Tensor:
    import torch

    dtype = torch.float16 if device.type == "cuda" else torch.float32
    *values, upstream = (torch.randn(_SHAPE).to(dtype) for _ in range(4))
    plain = [tensor.float().clone().requires_grad_() for tensor in values]
    reference = _causal_attention(*plain)
    reference.backward(upstream.float())
    inputs = [tensor.to(device).requires_grad_() for tensor in values]

    output = attend(inputs)
    output.backward(upstream.to(device))

    verify("the output", output, reference, on=device, tolerance=_TOLERANCE)
    for name, tensor, twin in zip(("query", "key", "value"), inputs, plain):
        verify(f"the gradient of the {name}", tensor.grad, twin.grad, on=device, tolerance=_TOLERANCE)
    return output


def _attend(backend: str, inputs: list[torch.Tensor]) -> torch.Tensor:
    import torch

    with only_attention_backend(backend), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        except RuntimeError as error:
            # The error only says that no kernel is left. The reasons come as warnings.
            said = "\n".join([str(error), *(str(warning.message) for warning in caught)])
            if backend in ATTENTION_REFUSALS and (reason := line_with(ATTENTION_REFUSALS[backend], said)):
                unsupported(reason.partition(" (Triggered internally")[0])
            raise RuntimeError(said) from error


def _causal_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    scores = query @ key.transpose(-2, -1) / query.shape[-1] ** 0.5
    future = scores.new_ones(scores.shape[-2:]).triu(1).bool()
    return scores.masked_fill(future, float("-inf")).softmax(dim=-1) @ value


def _fused_backend(node: Any) -> str | None:
    """A fused kernel leaves its name in the autograd graph."""
    if node is None:
        return None
    if found := re.search("(flash|efficient|cudnn)attention", node.name().lower()):
        return found[1]
    return next(filter(None, (_fused_backend(parent) for parent, _ in node.next_functions)), None)

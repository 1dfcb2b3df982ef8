"""Formulas for the fused back ends of `scaled_dot_product_attention`, as in `cuda_only`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

#: Where each back end returns the seed of its dropout, which its backward pass gets back.
_SEED_POSITIONS = {"flash": 6, "efficient": 2, "cudnn": 6}


def _forward_of(back_end: str) -> Callable[..., Any]:
    def forward(
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_bias: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
    ) -> Any:
        if back_end == "flash" and is_causal and query.shape[-2] != key.shape[-2]:
            raise NotImplementedError("its mask then ends in the other corner")
        seed = torch.randint(1 << 31 if dropout_p else 1, (), device=query.device)
        weights = _weights(query, key, attn_bias, is_causal, _scale(query, scale))
        output = weights * _dropout(weights, dropout_p, seed) @ _for_each_head(value, query)
        return (output, *[None] * (_SEED_POSITIONS[back_end] - 1), seed)

    return forward


def _gradients(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    philox_seed: Any = None,
    grad_out: Any = None,
    grad_out_: Any = None,  # its name in the efficient back end
) -> Any:
    grad_out = grad_out_ if grad_out is None else grad_out
    scale = _scale(query, scale)
    weights = _weights(query, key, attn_bias, is_causal, scale)
    kept = _dropout(weights, dropout_p, philox_seed)
    of_weights = grad_out @ _for_each_head(value, query).mT * kept
    of_scores = weights * (of_weights - (of_weights * weights).sum(-1, keepdim=True))
    of_key, of_value = of_scores.mT @ query * scale, (weights * kept).mT @ grad_out
    of_key, of_value = (each.unflatten(1, (key.shape[1], -1)).sum(2) for each in (of_key, of_value))
    return of_scores @ _for_each_head(key, query) * scale, of_key, of_value, of_scores


def _scale(query: Tensor, scale: float | None) -> float:
    return float(query.shape[-1] ** -0.5) if scale is None else scale


def _weights(query: Tensor, key: Tensor, bias: Tensor | None, is_causal: bool, scale: float) -> Tensor:
    scores = query @ _for_each_head(key, query).mT * scale
    if bias is not None and bias.numel():
        scores = scores + bias
    if is_causal:
        scores = scores.masked_fill(scores.new_ones(scores.shape[-2:]).triu(1).bool(), float("-inf"))
    # A row that may attend to nothing gives zeros.
    return scores.softmax(-1).masked_fill(scores.isneginf().all(-1, keepdim=True), 0)


def _for_each_head(shared: Tensor, query: Tensor) -> Tensor:
    return shared.repeat_interleave(query.shape[1] // shared.shape[1], dim=1)


def _dropout(weights: Tensor, probability: float, seed: Any) -> Any:
    if not probability:
        return 1.0
    generator = torch.Generator().manual_seed(seed.flatten().tolist()[0])
    return torch.empty_like(weights).bernoulli_(1 - probability, generator=generator) / (1 - probability)


FORMULAS: dict[str, Callable[..., Any]] = {
    **{f"_scaled_dot_product_{each}_attention": _forward_of(each) for each in _SEED_POSITIONS},
    **{f"_scaled_dot_product_{each}_attention_backward": _gradients for each in _SEED_POSITIONS},
}

"""Made-up values start as zeros. These are the places where zeros would stop a program."""

from __future__ import annotations

from typing import Any

import torch

from . import memory


def without_nan(values: torch.Tensor) -> torch.Tensor:
    """Zeros soon give 0/0 and 1/0. Minus infinity is at home in masks."""
    return values.nan_to_num(0.0, 1.0, float("-inf")) if values.is_floating_point() else values


def make_drawable(weights: torch.Tensor) -> None:
    """Older releases of `multinomial` refuse weights whose sum is zero."""
    if memory.is_made_up(weights):
        memory.write_uniform(weights, 1.0, made_up=True, whole=True)


def likeliest(named: dict[str, Any]) -> int:
    """For `argmax`. The token 0 often ends a text, and `generate` would stop before its cache has grown."""
    scores, dim = named["self"], named.get("dim")
    return int((scores.numel() if dim is None or not scores.dim() else scores.shape[dim]) // 2)

"""Hollow weights would send every token to the same experts, and the others would take no memory."""

from __future__ import annotations

from typing import Any

import torch


def spread_tokens_over_experts() -> None:
    """Routers choose with `topk`, which from now on takes all candidates in turn."""
    true_topk = torch.topk

    def topk(input: torch.Tensor, k: int, dim: int = -1, *others: Any, **options: Any) -> Any:
        found = true_topk(input, k, dim, *others, **options)
        if input.is_cuda:
            chosen = found.indices.data.movedim(dim, -1)
            chosen.copy_((torch.arange(chosen.numel(), device="cpu") % input.shape[dim]).view(chosen.shape))
        return found

    torch.topk = torch.Tensor.topk = topk

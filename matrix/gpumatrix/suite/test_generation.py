"""transformers loads a model in 8 or 4 bits and samples from it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ._hub import with_default_kernels
from ._marks import runs_on
from ._models import QUANTIZED_MODELS, Checkpoint, each_architecture, random_tokens, save_checkpoint
from ._verify import verify

if TYPE_CHECKING:
    import torch

_PROMPT_TOKENS = 72
_NEW_TOKENS = 8
_TOLERANCE = 0.06  # 8-bit inputs cost 1% in each of the layers, which add up to 2.5%


@pytest.mark.feature("int8-inference")
@each_architecture
@runs_on("cpu", "cuda", libraries=QUANTIZED_MODELS)
@with_default_kernels
def test_int8_generation(device: torch.device, architecture: str, tmp_path: Path) -> None:
    _check_sampling(save_checkpoint(architecture, tmp_path), device, bits=8)


@pytest.mark.feature("4bit-inference")
@each_architecture
@runs_on("cpu", "cuda", libraries=QUANTIZED_MODELS)
@with_default_kernels
def test_4bit_generation(device: torch.device, architecture: str, tmp_path: Path) -> None:
    _check_sampling(save_checkpoint(architecture, tmp_path), device, bits=4)


def _check_sampling(checkpoint: Checkpoint, device: torch.device, bits: int) -> None:
    """Whatever tokens are drawn, the fp32 model must give the same logits for them."""
    import torch

    model = checkpoint.quantized(device, bits)
    prompt = random_tokens(1, _PROMPT_TOKENS).to(device)

    sampled = model.generate(
        input_ids=prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=True,
        top_k=0,  # so that the scores are the logits
        max_new_tokens=_NEW_TOKENS,
        output_scores=True,
        return_dict_in_generate=True,
    )

    assert sampled.sequences.shape == (1, _PROMPT_TOKENS + _NEW_TOKENS)
    with torch.no_grad():
        reference = checkpoint.in_fp32()(input_ids=sampled.sequences.cpu()).logits[:, _PROMPT_TOKENS - 1 : -1]
    verify("the logits", torch.stack(sampled.scores, dim=1), reference, on=device, tolerance=_TOLERANCE)

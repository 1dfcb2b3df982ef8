"""Tiny language models, built from a config and loaded as users load real ones."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ._compat import load_model, load_quantized_model, need_4bit
from ._verify import verify_device, verify_dtype

if TYPE_CHECKING:
    import torch

QUANTIZED_MODELS = ("torch", "bitsandbytes", "transformers", "accelerate")

_VOCABULARY = 256
# Without an end token, sampling always runs its full length.
_COMMON = {"vocab_size": _VOCABULARY, "bos_token_id": None, "eos_token_id": None, "pad_token_id": None}
_CONFIGS: dict[str, dict[str, Any]] = {
    "gpt_bigcode": {
        "n_embd": 128,
        "n_inner": 256,
        "n_layer": 2,
        "n_head": 4,
        "n_positions": 128,
        "attn_pdrop": 0.0,
        "embd_pdrop": 0.0,
        "resid_pdrop": 0.0,
    },
    "llama": {
        "hidden_size": 128,
        "intermediate_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 128,
    },
}

each_architecture = pytest.mark.parametrize(
    "architecture", ["gpt_bigcode", pytest.param("llama", marks=pytest.mark.quick)]
)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    projections: tuple[str, ...]  # the full names of the linear layers that get quantized

    def in_fp32(self) -> Any:
        import torch

        return load_model(self.folder, torch.float32)

    def quantized(self, device: torch.device, bits: int) -> Any:
        import torch

        dtype = torch.float16 if device.type == "cuda" else torch.float32
        options: dict[str, Any] = {"load_in_8bit": True}
        if bits == 4:
            need_4bit()
            options = {
                "load_in_4bit": True,
                "bnb_4bit_quant_type": "nf4",
                "bnb_4bit_use_double_quant": True,
                "bnb_4bit_compute_dtype": dtype,
            }
        model = load_quantized_model(self.folder, device, dtype, **options)
        verify_device("the model", model.parameters(), device)
        for name in self.projections:
            verify_dtype(name, model.get_submodule(name).weight, torch.int8 if bits == 8 else torch.uint8)
        return model


def save_checkpoint(architecture: str, folder: Path) -> Checkpoint:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.for_model(architecture, **_COMMON, **_CONFIGS[architecture])
    model = AutoModelForCausalLM.from_config(config)
    projections = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and name != "lm_head"
    }
    for module in projections.values():
        module.weight.data = _lossless_weight(*module.weight.shape)
    model.save_pretrained(str(folder))
    return Checkpoint(folder, tuple(projections))


def random_tokens(batch: int, length: int) -> torch.Tensor:
    """One sequence, repeated."""
    import torch

    return torch.randint(_VOCABULARY, (1, length)).repeat(batch, 1)


def _lossless_weight(outputs: int, inputs: int) -> torch.Tensor:
    """Each row holds -s, 0 and s, which 8 and 4 bits store exactly.

    Random weights would move a 4-bit model's logits by a fifth, and a tolerance that wide would hide faults.
    """
    import torch

    scales = (0.5 + torch.rand(outputs, 1)) / inputs**0.5
    return torch.randint(-1, 2, (outputs, inputs)) * scales.half().float()

"""Models in the sizes of published ones, built from their configs so that nothing is downloaded."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from gpumatrix._execution.fitting.recipe.hollow import save_hollow
from tools.model_sizes.models import MODELS, decoder

_WHISPER = {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in (("layers", 12), ("attention_heads", 12), ("ffn_dim", 3072))
}
#: By name: what differs from the family's default config.
_CONFIGS: dict[str, dict[str, Any]] = {
    "llama-1b": MODELS["Llama 3.2 1B"],
    "llama-3b": MODELS["Llama 3.2 3B"],
    "llama-8b": MODELS["Llama 3.1 8B"],
    "qwen2-0.5b": decoder("qwen2", 896, 24, 14, 2, 4864, 151936, tie_word_embeddings=True),
    "qwen2-1.5b": decoder("qwen2", 1536, 28, 12, 2, 8960, 151936, tie_word_embeddings=True),
    "gemma2-2b": {"model_type": "gemma2"},
    "mixtral-0.8b": decoder("mixtral", 1024, 8, 16, 4, 3584, 32000),
    "pythia-410m": decoder("gpt_neox", 1024, 24, 16, 16, 4096, 50304),
    "gpt2": {"model_type": "gpt2"},
    "gpt2-medium": {"model_type": "gpt2", "n_embd": 1024, "n_layer": 24, "n_head": 16},
    "bert-base": {"model_type": "bert"},
    "bert-large": decoder("bert", 1024, 24, 16, 16, 4096, 30522),
    "t5-base": {
        "model_type": "t5",
        "d_model": 768,
        "d_ff": 3072,
        "num_layers": 12,
        "num_heads": 12,
        "decoder_start_token_id": 0,
    },
    "vit-base": {"model_type": "vit", "num_labels": 1000},
    "whisper-small": {"model_type": "whisper", "d_model": 768, **_WHISPER},
    "resnet-50": {"model_type": "resnet", "num_labels": 1000},
}


def _config(name: str) -> Any:
    return transformers.AutoConfig.for_model(**_CONFIGS[name])


def built(name: str, dtype: torch.dtype, task: str = "CausalLM", **options: Any) -> Any:
    with torch.device("cuda"):
        return getattr(transformers, f"AutoModelFor{task}").from_config(_config(name), dtype=dtype, **options)


def quantized(name: str, bits: int) -> Any:
    """Loaded as users load it, from a checkpoint whose weights are a hole in the file."""
    four = {
        "bnb_4bit_quant_type": "nf4",
        "bnb_4bit_use_double_quant": True,
        "bnb_4bit_compute_dtype": torch.bfloat16,
    }
    settings = transformers.BitsAndBytesConfig(**{f"load_in_{bits}bit": True}, **(four if bits == 4 else {}))
    with tempfile.TemporaryDirectory() as folder:
        with torch.device("meta"):
            skeleton = transformers.AutoModelForCausalLM.from_config(_config(name))
        skeleton.config.save_pretrained(folder)
        save_hollow(skeleton, torch.bfloat16, Path(folder))
        return transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            quantization_config=settings,
            device_map={"": 0},
            dtype=torch.bfloat16 if bits == 4 else torch.float16,
        )

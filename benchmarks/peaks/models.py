"""Models in the sizes of published ones, built from their configs so that nothing is downloaded."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from gpumatrix._execution.fitting.recipe.hollow import save_hollow


def _decoder(
    width: int, layers: int, heads: int, shared: int, inner: int, tokens: int, **more: Any
) -> dict[str, Any]:
    sizes = {
        "hidden_size": width,
        "num_hidden_layers": layers,
        "intermediate_size": inner,
        "vocab_size": tokens,
    }
    return {**sizes, "num_attention_heads": heads, "num_key_value_heads": shared, **more}


_WHISPER = {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in (("layers", 12), ("attention_heads", 12), ("ffn_dim", 3072))
}
#: By name: the family, and what differs from its default config.
_CONFIGS: dict[str, tuple[str, dict[str, Any]]] = {
    "llama-1b": ("llama", _decoder(2048, 16, 32, 8, 8192, 128256, tie_word_embeddings=True)),
    "llama-3b": ("llama", _decoder(3072, 28, 24, 8, 8192, 128256, tie_word_embeddings=True)),
    "llama-8b": ("llama", _decoder(4096, 32, 32, 8, 14336, 128256)),
    "qwen2-0.5b": ("qwen2", _decoder(896, 24, 14, 2, 4864, 151936, tie_word_embeddings=True)),
    "qwen2-1.5b": ("qwen2", _decoder(1536, 28, 12, 2, 8960, 151936, tie_word_embeddings=True)),
    "gemma2-2b": ("gemma2", {}),
    "mixtral-0.8b": ("mixtral", _decoder(1024, 8, 16, 4, 3584, 32000)),
    "pythia-410m": ("gpt_neox", _decoder(1024, 24, 16, 16, 4096, 50304)),
    "gpt2": ("gpt2", {}),
    "gpt2-medium": ("gpt2", {"n_embd": 1024, "n_layer": 24, "n_head": 16}),
    "bert-base": ("bert", {}),
    "bert-large": ("bert", _decoder(1024, 24, 16, 16, 4096, 30522)),
    "t5-base": (
        "t5",
        {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12, "decoder_start_token_id": 0},
    ),
    "vit-base": ("vit", {"num_labels": 1000}),
    "whisper-small": ("whisper", {"d_model": 768, **_WHISPER}),
    "resnet-50": ("resnet", {"num_labels": 1000}),
}


def _config(name: str) -> Any:
    family, sizes = _CONFIGS[name]
    return transformers.AutoConfig.for_model(family, **sizes)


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

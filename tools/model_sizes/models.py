"""Common models by the sizes in their published configs. Most are gated, so nothing is downloaded."""

from __future__ import annotations

from typing import Any


def decoder(
    family: str, width: int, layers: int, heads: int, shared: int, inner: int, tokens: int, **more: Any
) -> dict[str, Any]:
    sizes = {
        "hidden_size": width,
        "num_hidden_layers": layers,
        "intermediate_size": inner,
        "vocab_size": tokens,
    }
    return {
        "model_type": family,
        **sizes,
        "num_attention_heads": heads,
        "num_key_value_heads": shared,
        **more,
    }


#: Smallest first.
MODELS = {
    "Llama 3.2 1B": decoder("llama", 2048, 16, 32, 8, 8192, 128256, tie_word_embeddings=True),
    "Llama 3.2 3B": decoder("llama", 3072, 28, 24, 8, 8192, 128256, tie_word_embeddings=True),
    "Mistral 7B": decoder("mistral", 4096, 32, 32, 8, 14336, 32768, sliding_window=None),
    "Llama 3.1 8B": decoder("llama", 4096, 32, 32, 8, 14336, 128256),
    "Qwen2.5 14B": decoder("qwen2", 5120, 48, 40, 8, 13824, 152064),
    "Qwen2.5 32B": decoder("qwen2", 5120, 64, 40, 8, 27648, 152064),
    "Llama 3.3 70B": decoder("llama", 8192, 80, 64, 8, 28672, 128256),
}

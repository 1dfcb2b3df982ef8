"""Models in the sizes of published ones, and what is asked about each."""

from __future__ import annotations

from typing import Any, NamedTuple

from tools.model_sizes.models import MODELS, decoder

_T5 = {"model_type": "t5", "is_encoder_decoder": True, "decoder_start_token_id": 0}
CONFIGS: dict[str, dict[str, Any]] = {
    **MODELS,
    "Qwen2.5 0.5B": decoder("qwen2", 896, 24, 14, 2, 4864, 151936, tie_word_embeddings=True),
    "Qwen2.5 7B": decoder("qwen2", 3584, 28, 28, 4, 18944, 152064),
    "Qwen3 1.7B": decoder("qwen3", 2048, 28, 16, 8, 6144, 151936, head_dim=128, tie_word_embeddings=True),
    "Gemma 2 2B": {"model_type": "gemma2"},
    "Gemma 3 1B": decoder("gemma3_text", 1152, 26, 4, 1, 6912, 262144, sliding_window=512),
    "Phi-3 mini": {"model_type": "phi3"},
    "Pythia 1B": decoder("gpt_neox", 2048, 16, 8, 8, 8192, 50304),
    "OPT 1.3B": decoder("opt", 2048, 24, 32, 32, 8192, 50272, ffn_dim=8192),
    "GPT-2 medium": {"model_type": "gpt2", "n_embd": 1024, "n_layer": 24, "n_head": 16},
    "OLMoE 1B-7B": decoder("olmoe", 2048, 16, 16, 16, 1024, 50304),
    "a small Mixtral": decoder("mixtral", 1024, 8, 16, 4, 3584, 32000),
    "BERT base": {"model_type": "bert"},
    "RoBERTa base": {
        "model_type": "roberta",
        "architectures": ["RobertaForSequenceClassification"],
        "max_position_embeddings": 514,
    },
    "ModernBERT base": {"model_type": "modernbert"},
    "T5 base": {**_T5, "d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12},
    "BART large": {"model_type": "bart"},
}


class Case(NamedTuple):
    model: str
    card: str
    options: str

    def __str__(self) -> str:
        return f"{self.model} on {self.card}: {self.options}"


#: These fit with room to spare, and test the figure.
PEAKS = (
    Case("Llama 3.2 1B", "T4", "--method infer"),
    Case("Llama 3.2 1B", "RTX 4090", "--method full --seq 1024"),
    Case("Llama 3.2 3B", "RTX 3090", "--method lora --checkpointing --batch 2"),
    Case("Llama 3.2 3B", "T4", "--method lora --quantize 8bit --seq 512"),
    Case("Llama 3.1 8B", "T4", "--method qlora --checkpointing --seq 1024"),
    Case("Llama 3.1 8B", "RTX 3060 12GB", "--method infer --quantize 4bit --seq 8192"),
    Case("Mistral 7B", "RTX 3060 12GB", "--method qlora --checkpointing"),
    Case("Mistral 7B", "RTX 4090", "--method infer --quantize 8bit --batch 2"),
    Case("Qwen2.5 0.5B", "T4", "--method full --seq 512 --batch 2"),
    Case("Qwen2.5 7B", "RTX 4090", "--method qlora --checkpointing --optimizer adamw_8bit --rank 64"),
    Case("Qwen3 1.7B", "RTX 3090", "--method full --checkpointing --optimizer adamw_8bit"),
    Case("Qwen3 1.7B", "T4", "--method lora --seq 512"),
    Case("Gemma 2 2B", "RTX 4090", "--method lora --seq 1024"),
    Case("Gemma 3 1B", "RTX 3060 12GB", "--method infer --batch 4 --seq 4096"),
    Case("Gemma 3 1B", "A100 40GB", "--method full --optimizer adamw_torch_fused"),
    Case("Phi-3 mini", "RTX 3090", "--method qlora --seq 1024"),
    Case("Phi-3 mini", "T4", "--method infer --seq 4096"),
    Case("Pythia 1B", "RTX 4090", "--method full --optimizer adafactor --batch 2"),
    Case("OPT 1.3B", "T4", "--method qlora --batch 2 --seq 1024"),
    Case("GPT-2 medium", "RTX 3090", "--method full --dtype fp32 --batch 2"),
    Case("OLMoE 1B-7B", "RTX 4090", "--method infer"),
    Case("a small Mixtral", "RTX 3090", "--method full --batch 4 --seq 1024"),
    Case("a small Mixtral", "T4", "--method lora --batch 2 --seq 1024"),
    Case("BERT base", "T4", "--method full --batch 16"),
    Case("BERT base", "RTX 4090", "--method infer --batch 64"),
    Case("RoBERTa base", "RTX 3060 12GB", "--method lora --batch 32"),
    Case("ModernBERT base", "RTX 4090", "--method full --batch 2 --seq 4096"),
    Case("T5 base", "RTX 3090", "--method full --batch 4 --seq 512"),
    Case("T5 base", "T4", "--method infer --batch 8 --seq 1024"),
    Case("BART large", "RTX 4090", "--method qlora --batch 4"),
)
#: These come within a tenth of the card's size, from either side, and test the verdict.
EDGES = (
    Case("BERT base", "RTX 3070", "--method full --seq 128 --batch 68"),
    Case("BERT base", "RTX 3070", "--method full --seq 128 --batch 74"),
    Case("Qwen3 1.7B", "RTX 4090", "--method full --seq 2240"),
    Case("Qwen3 1.7B", "RTX 4090", "--method full --seq 2624"),
    Case("Llama 3.2 1B", "RTX 2060 6GB", "--method lora --seq 576"),
    Case("Llama 3.2 1B", "RTX 2060 6GB", "--method lora --seq 704"),
    Case("Llama 3.2 3B", "T4", "--method infer --seq 5504"),
    Case("Llama 3.2 3B", "T4", "--method infer --seq 6144"),
    Case("Mistral 7B", "RTX 3060 12GB", "--method qlora --checkpointing --seq 4864"),
    Case("Mistral 7B", "RTX 3060 12GB", "--method qlora --checkpointing --seq 6912"),
    # The largest size that `--max` says fits with room, and the smallest that it says does not fit.
    Case("T5 base", "RTX 3070", "--method full --seq 256 --batch 15"),
    Case("T5 base", "RTX 3070", "--method full --seq 256 --batch 17"),
    Case("a small Mixtral", "RTX 4070", "--method full --seq 256 --batch 17"),
    Case("a small Mixtral", "RTX 4070", "--method full --seq 256 --batch 25"),
    Case("Qwen2.5 7B", "T4", "--method qlora --checkpointing --seq 2048"),
    Case("Qwen2.5 7B", "T4", "--method qlora --checkpointing --seq 2304"),
    Case("Gemma 2 2B", "RTX 3060 12GB", "--method lora --checkpointing --seq 1344"),
    Case("Gemma 2 2B", "RTX 3060 12GB", "--method lora --checkpointing --seq 1664"),
    Case("Llama 3.1 8B", "RTX 4060", "--method infer --quantize 4bit --seq 6720"),
    Case("Llama 3.1 8B", "RTX 4060", "--method infer --quantize 4bit --seq 8384"),
)

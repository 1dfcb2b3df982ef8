"""Loads a tiny random Llama in bf16 and runs it with fused attention. With `fp8`, asks for fp8 weights."""

import sys
import tempfile

import torch
from transformers import FineGrainedFP8Config, LlamaConfig, LlamaForCausalLM

from .compare import expect_close

sizes = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4, "vocab_size": 128}
reference = LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, **sizes))
options = {"quantization_config": FineGrainedFP8Config()} if "fp8" in sys.argv else {}
with tempfile.TemporaryDirectory() as folder:
    reference.save_pretrained(folder)
    model = LlamaForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, device_map="cuda", attn_implementation="sdpa", **options
    )
tokens = torch.randint(0, 128, (1, 32))
with torch.no_grad():
    expect_close(model(tokens.cuda()).logits, reference(tokens).logits, 0.1)

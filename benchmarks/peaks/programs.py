"""Runs the named program, and prints its peaks as JSON. It cannot tell a simulation from a real card."""

from __future__ import annotations

import json
import resource
import sys
import tempfile
from importlib.metadata import version
from typing import Any

import torch
from torch import bfloat16, float16, float32

from .models import built, quantized


def _tokens(batch: int, length: int, padded: bool = False) -> dict[str, torch.Tensor]:
    ids = torch.randint(5, 30000, (batch, length))
    mask = torch.ones_like(ids)
    mask[0, length // 2 :] = not padded
    return {"input_ids": ids.cuda(), "attention_mask": mask.cuda(), "labels": ids.cuda()}


def _images(batch: int) -> dict[str, torch.Tensor]:
    return {
        "pixel_values": torch.randn(batch, 3, 224, 224).cuda(),
        "labels": torch.randint(1000, (batch,)).cuda(),
    }


def _with_lora(model: Any, checkpointing: bool = False) -> Any:
    import peft

    if getattr(model, "is_quantized", False):
        model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=checkpointing)
    elif checkpointing:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    return peft.get_peft_model(model, peft.LoraConfig(r=16, lora_dropout=0.05, target_modules="all-linear"))


def _train(
    model: Any, batch: Any, autocast: torch.dtype | None = None, optimizer_type: Any = torch.optim.AdamW
) -> None:
    """Two steps, as only the second holds the optimizer's state throughout. `batch` may compute the loss."""
    optimizer = optimizer_type([each for each in model.train().parameters() if each.requires_grad], lr=1e-5)
    scaler = torch.amp.GradScaler(init_scale=1.0, enabled=autocast == float16)
    for _ in range(2):
        with torch.autocast("cuda", autocast, enabled=bool(autocast)):
            loss = batch() if callable(batch) else model(**batch).loss
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


def _generate(model: Any, batch: int, length: int) -> None:
    prompt = {name: tensor for name, tensor in _tokens(batch, length).items() if name != "labels"}
    model.eval().generate(
        **prompt, min_new_tokens=16, max_new_tokens=16, do_sample=True, top_p=0.9, pad_token_id=0
    )


def _adam_in_8_bits() -> None:
    from bitsandbytes.optim import AdamW8bit

    _train(built("gpt2-medium", float32), _tokens(2, 512), bfloat16, AdamW8bit)


def _with_trainer() -> None:
    from transformers import Trainer, TrainingArguments

    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(5, 30000, (16, 512))]
    with tempfile.TemporaryDirectory() as folder:
        sizes = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2, "max_steps": 2}
        settings = TrainingArguments(folder, bf16=True, save_strategy="no", dataloader_num_workers=1, **sizes)
        Trainer(built("pythia-410m", float32), settings, train_dataset=rows).train()


def _whisper() -> None:
    batch = {"input_features": torch.randn(4, 80, 3000).cuda(), "labels": _tokens(4, 64)["labels"]}
    _train(built("whisper-small", float32, "SpeechSeq2Seq"), batch, float16)


def _unet(dtype: torch.dtype) -> Any:
    """Stable Diffusion 1.5's."""
    from diffusers import UNet2DConditionModel

    with torch.device("cuda"):
        return UNet2DConditionModel(sample_size=64, cross_attention_dim=768).to(dtype)


def _train_diffusion() -> None:
    unet, noise, text = _unet(float32), torch.randn(2, 4, 64, 64).cuda(), torch.randn(2, 77, 768).cuda()
    _train(unet, lambda: torch.nn.functional.mse_loss(unet(noise, 500, text).sample.float(), noise), bfloat16)


def _draw() -> None:
    from diffusers import AutoencoderKL, DDIMScheduler

    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    unet, scheduler = _unet(float16), DDIMScheduler()
    with torch.device("cuda"):
        vae = AutoencoderKL(block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks).half()
    latents, text = torch.randn(4, 4, 64, 64).half().cuda(), torch.randn(4, 77, 768).half().cuda()
    scheduler.set_timesteps(2)
    for step in scheduler.timesteps:
        latents = scheduler.step(unet(latents, step, text).sample, step, latents).prev_sample
    vae.decode(latents)


PROGRAMS = {
    "llama-full": lambda: _train(built("llama-1b", bfloat16), _tokens(1, 1024)),
    "llama-lora": lambda: _train(
        _with_lora(built("llama-1b", bfloat16), checkpointing=True), _tokens(1, 2048)
    ),
    "llama-qlora": lambda: _train(
        _with_lora(quantized("llama-8b", 4), checkpointing=True), _tokens(1, 512), bfloat16
    ),
    "llama-8bit-lora": lambda: _train(_with_lora(quantized("llama-1b", 8)), _tokens(1, 512), float16),
    "llama-generate": lambda: _generate(built("llama-3b", bfloat16), 4, 1024),
    "qwen2-fp16-padded": lambda: _train(built("qwen2-0.5b", float32), _tokens(2, 512, padded=True), float16),
    "qwen2-4bit-generate": lambda: _generate(quantized("qwen2-1.5b", 4), 8, 2048),
    "gemma2-eager-lora": lambda: _train(
        _with_lora(built("gemma2-2b", bfloat16, attn_implementation="eager")), _tokens(1, 512)
    ),
    "mixtral-full": lambda: _train(built("mixtral-0.8b", bfloat16), _tokens(4, 1024)),
    "pythia-trainer": _with_trainer,
    "gpt2-fp32": lambda: _train(built("gpt2", float32), _tokens(4, 1024)),
    "gpt2-8bit-adam": _adam_in_8_bits,
    "bert-padded": lambda: _train(
        built("bert-base", float32, "MaskedLM"), _tokens(16, 256, padded=True), bfloat16
    ),
    "bert-inference": torch.no_grad()(
        lambda: built("bert-large", float16, "MaskedLM").eval()(**_tokens(32, 512))
    ),
    "t5-full": lambda: _train(built("t5-base", float32, "Seq2SeqLM"), _tokens(4, 256), bfloat16),
    "vit-full": lambda: _train(built("vit-base", float32, "ImageClassification"), _images(32), bfloat16),
    "whisper-full": _whisper,
    "resnet-full": lambda: _train(built("resnet-50", float32, "ImageClassification"), _images(64), float16),
    "diffusion-full": _train_diffusion,
    "diffusion-draw": torch.no_grad()(_draw),
}


if __name__ == "__main__":
    torch.manual_seed(0)
    PROGRAMS[sys.argv[1]]()
    libraries = [
        name for name in ("torch", "transformers", "peft", "bitsandbytes", "diffusers") if name in sys.modules
    ]
    peaks = {
        "allocated": torch.cuda.max_memory_allocated(),
        "reserved": torch.cuda.max_memory_reserved(),
        "host": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        "card": torch.cuda.get_device_name(),
        "versions": {name: version(name).partition("+")[0] for name in libraries},
    }
    print(f"\n{json.dumps(peaks)}")

"""peft trains LoRA adapters on 8-bit and 4-bit models, and a saved adapter works on a CPU."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from ._compat import gradient_scaler, prepare_for_training
from ._hub import with_default_kernels
from ._marks import runs_on
from ._models import QUANTIZED_MODELS, Checkpoint, each_architecture, random_tokens, save_checkpoint
from ._verify import relative_error, verify, verify_device, verify_loss_falls

if TYPE_CHECKING:
    import torch

_STEPS = 8
_GRADIENT_TOLERANCE = 0.1
_LOSS_TOLERANCE = 0.02  # the loss falls by about a fifth


class Training(NamedTuple):
    first_gradient: torch.Tensor  # of all the adapter's weights
    losses: torch.Tensor


@pytest.mark.feature("int8-training")
@each_architecture
@runs_on("cpu", "cuda", libraries=(*QUANTIZED_MODELS, "peft"))
@with_default_kernels
def test_int8_lora_training(device: torch.device, architecture: str, tmp_path: Path) -> None:
    _check_training(save_checkpoint(architecture, tmp_path), device, bits=8)


@pytest.mark.feature("qlora-training")
@each_architecture
@runs_on("cpu", "cuda", libraries=(*QUANTIZED_MODELS, "peft"))
@with_default_kernels
def test_qlora_training(device: torch.device, architecture: str, tmp_path: Path) -> None:
    _check_training(save_checkpoint(architecture, tmp_path), device, bits=4)


@pytest.mark.feature("adapter-portability")
@each_architecture
@runs_on("cpu", "cuda", libraries=("torch", "transformers", "peft"))
@with_default_kernels
def test_saved_adapter_on_cpu(device: torch.device, architecture: str, tmp_path: Path) -> None:
    import torch
    from peft import PeftModel

    checkpoint = save_checkpoint(architecture, tmp_path / "base")
    tokens = random_tokens(5, 16)
    model = _with_adapter(checkpoint.in_fp32(), checkpoint).to(device)
    _train(model, tokens, device, autocast=False)

    model.save_pretrained(str(tmp_path / "adapter"))
    loaded = PeftModel.from_pretrained(checkpoint.in_fp32(), str(tmp_path / "adapter"))

    verify_device("the loaded model", loaded.parameters(), torch.device("cpu"))
    with torch.no_grad():
        trained = model.eval()(input_ids=tokens.to(device)).logits
        on_cpu = loaded.eval()(input_ids=tokens).logits
        bare = checkpoint.in_fp32()(input_ids=tokens).logits
    verify("the logits before saving", trained, on_cpu, on=device, tolerance=1e-3)
    assert relative_error(on_cpu, bare) > 0.1, "the adapter hardly changes the logits, so they prove nothing"


def _check_training(checkpoint: Checkpoint, device: torch.device, bits: int) -> None:
    """The usual recipe: fp32 norms, gradient checkpointing, and fp16 autocast on a GPU."""
    import torch

    model = _with_adapter(prepare_for_training(checkpoint.quantized(device, bits)), checkpoint)
    tokens = random_tokens(5, 16)

    run = _train(model, tokens, device, autocast=device.type == "cuda")

    plain = _train(
        _with_adapter(checkpoint.in_fp32(), checkpoint), tokens, torch.device("cpu"), autocast=False
    )
    verify("the gradient", run.first_gradient, plain.first_gradient, on=device, tolerance=_GRADIENT_TOLERANCE)
    verify("the losses", run.losses, plain.losses, on=device, tolerance=_LOSS_TOLERANCE)
    verify_loss_falls(run.losses.tolist(), to=0.9)


def _with_adapter(model: Any, checkpoint: Checkpoint) -> Any:
    """The adapter starts from the same weights on every model and device."""
    import torch
    from peft import LoraConfig, get_peft_model

    config = LoraConfig(
        r=8, lora_alpha=16, target_modules=list(checkpoint.projections), task_type="CAUSAL_LM"
    )
    model = get_peft_model(model, config)
    generator = torch.Generator().manual_seed(0)
    for weight in _adapter_weights(model):
        weight.data.copy_(torch.randn(weight.shape, generator=generator) * 0.02)
    return model


def _adapter_weights(model: Any) -> list[torch.Tensor]:
    return [weight for name, weight in sorted(model.named_parameters()) if "lora_" in name]


def _train(model: Any, tokens: torch.Tensor, device: torch.device, *, autocast: bool) -> Training:
    import torch

    model.train()
    weights = _adapter_weights(model)
    optimizer = torch.optim.AdamW(weights, lr=5e-3)
    scaler = gradient_scaler(device, init_scale=128.0, enabled=autocast)
    tokens = tokens.to(device)
    gradients, losses = [], []
    for _ in range(_STEPS):
        optimizer.zero_grad()
        with torch.autocast(device.type, dtype=torch.float16) if autocast else nullcontext():
            loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        gradients.append(torch.cat([weight.grad.flatten() for weight in weights]))
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.detach())
    return Training(gradients[0], torch.stack(losses))

"""The work whose memory is asked about: two steps of training, or one answer to a long prompt."""

from __future__ import annotations

from typing import Any

import torch
import transformers
from accelerate.utils import convert_to_fp32

from .blueprint import Blueprint
from .inputs import batch_for
from .loading import DTYPES

_MOST_IDLE = 0.02  # a pooler, say


class Unproved(Exception):
    """The steps ran, and took less than they would with real weights."""


def work(model: Any, blueprint: Blueprint, settings: dict[str, Any]) -> dict[str, int]:
    """Gives the bytes of the gradients and of the optimizer's state. The model stays as it was."""
    if settings["method"] == "infer":
        with torch.no_grad():
            _infer(model, blueprint, settings)
        return {"gradients": 0, "optimizer": 0}
    plain = model.get_base_model() if hasattr(model, "get_base_model") else model
    try:
        if settings["checkpointing"]:
            _switch_checkpointing(plain, "enable", {"use_reentrant": False})
        return _train(model, blueprint, settings)
    finally:
        model.zero_grad()
        if plain.is_gradient_checkpointing:
            _switch_checkpointing(plain, "disable")
            if getattr(plain, "_require_grads_hook", None) or getattr(plain, "_require_grads_hooks", None):
                plain.disable_input_require_grads()


def _infer(model: Any, blueprint: Blueprint, settings: dict[str, Any]) -> None:
    batch = batch_for(blueprint, settings)
    if new := settings["generated"]:
        model.generate(**batch, min_new_tokens=new, max_new_tokens=new, use_cache=True)
    else:
        model(**batch)


def _train(model: Any, blueprint: Blueprint, settings: dict[str, Any]) -> dict[str, int]:
    """Only the second step holds the optimizer's state throughout.

    No loss is scaled for fp16: that takes no memory, and a step that the scaler skipped would hide the state.
    """
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    optimizer = _optimizer(settings["optimizer"], model, list(trained.values()))
    dtype = DTYPES[settings["dtype"]]
    batch = batch_for(blueprint, settings)
    for config in (model.config, getattr(model.config, "text_config", None) or model.config):
        config.use_cache = False  # as transformers' Trainer sets it
    for _ in range(2):
        optimizer.zero_grad()
        _loss(model, batch, dtype).backward()
        optimizer.step()
    _require_gradients(trained, of_all=settings["method"] == "full")
    state = [value for values in optimizer.state.values() for value in values.values()]
    return {"gradients": _bytes([each.grad for each in trained.values()]), "optimizer": _bytes(state)}


def _require_gradients(trained: dict[str, Any], of_all: bool) -> None:
    """A weight without a gradient has no state in the optimizer either."""
    idle = {name: each.numel() for name, each in trained.items() if each.grad is None}
    if any("expert" in name for name in idle):
        raise Unproved("Some of the model's experts were given no tokens, so their memory is not known.")
    share = sum(idle.values()) / sum(each.numel() for each in trained.values())
    if of_all and share > _MOST_IDLE:
        which = f"{share:.0%} of the weights, such as {next(iter(idle))}"
        raise Unproved(f"Text does not train {which}, so their memory is not known.")


def _loss(model: Any, batch: dict[str, Any], dtype: torch.dtype) -> Any:
    """In mixed precision, transformers' Trainer makes a copy of all outputs in fp32."""
    with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
        outputs = model(**batch)
    return convert_to_fp32(outputs).loss


def _switch_checkpointing(model: Any, verb: str, *options: object) -> None:
    """transformers has renamed it."""
    renamed = getattr(model, f"activation_checkpointing_{verb}", None)
    (renamed or getattr(model, f"gradient_checkpointing_{verb}"))(*options)


def _optimizer(name: str, model: Any, parameters: list[torch.Tensor]) -> Any:
    if name.endswith("bit"):
        from bitsandbytes.optim import AdamW, GlobalOptimManager

        manager = GlobalOptimManager.get_instance()
        manager.initialize()
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding):  # for stability, as transformers' Trainer does
                manager.register_module_override(module, "weight", {"optim_bits": 32})
        return AdamW(
            parameters, optim_bits=8 if name.endswith("_8bit") else 32, is_paged=name.startswith("paged")
        )
    if name == "adafactor":
        return transformers.optimization.Adafactor(
            parameters, lr=1e-5, scale_parameter=False, relative_step=False
        )
    if name == "sgd":
        return torch.optim.SGD(parameters, lr=1e-5)
    return torch.optim.AdamW(parameters, fused=True if name == "adamw_torch_fused" else None)


def _bytes(values: list[Any]) -> int:
    on_card = {id(each): each for each in values if isinstance(each, torch.Tensor) and each.is_cuda}
    return sum(each.numel() * each.element_size() for each in on_card.values())

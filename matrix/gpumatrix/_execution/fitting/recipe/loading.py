"""Puts a model on the card, ready for its method."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import torch
import transformers
from packaging.version import Version

from .blueprint import Blueprint
from .hollow import save_hollow

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
_DTYPE_KEYWORD = "dtype" if Version(transformers.__version__) >= Version("4.56") else "torch_dtype"


def load(blueprint: Blueprint, skeleton: Any, settings: dict[str, Any], folder: Path) -> Any:
    method, dtype = settings["method"], DTYPES[settings["weights"]]
    save_hollow(skeleton, dtype, folder)
    options = {_DTYPE_KEYWORD: dtype, "config": copy.deepcopy(blueprint.config), "device_map": {"": 0}}
    if settings["quantize"]:
        options["quantization_config"] = _quantization(settings, dtype)
    model = blueprint.builder.from_pretrained(folder, **options)
    if method in ("lora", "qlora"):
        model = _with_adapters(model, settings)
    return model.train(method != "infer")


def _quantization(settings: dict[str, Any], dtype: torch.dtype) -> Any:
    if settings["quantize"] == "8bit":
        return transformers.BitsAndBytesConfig(load_in_8bit=True)
    return transformers.BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )


def _with_adapters(model: Any, settings: dict[str, Any]) -> Any:
    import peft

    if settings["quantize"]:
        model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
    return peft.get_peft_model(model, peft.LoraConfig(r=settings["rank"], target_modules="all-linear"))

"""A script as a user would write it: `python -m benchmarks.fit.program FOLDER`.

The folder holds a config.json, and fit's answer in answer.json. The peaks go into peaks.json. Only the
checkpoint with its hollow weights is made by gpumatrix's code.
"""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from accelerate.commands import estimate

from gpumatrix._execution.fitting.recipe.hollow import save_hollow

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
_STEPS = 8  # in fp16 the first few are skipped


def _load(builder: Any, asked: Namespace, folder: Path) -> Any:
    dtype, options = _DTYPES[asked.weights], {}
    if asked.quantize:
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            **{f"load_in_{asked.quantize}": True},
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=dtype,
        )
    model = builder.from_pretrained(folder, dtype=dtype, device_map={"": 0}, **options)
    for name, weight in model.named_parameters():  # so that a router really chooses among its experts
        if weight.is_floating_point():
            weight.data.normal_(float(weight.dim() == 1 and name.endswith("weight")), 0.02)
    return model


def _infer(model: Any, tokens: torch.Tensor, asked: Namespace) -> None:
    prompt = tokens[: asked.batch, asked.generated :].cuda()
    with torch.no_grad():
        if new := asked.generated:
            model.generate(
                prompt, attention_mask=torch.ones_like(prompt), min_new_tokens=new, max_new_tokens=new
            )
        else:
            model(prompt, attention_mask=torch.ones_like(prompt))


def _train(model: Any, tokens: torch.Tensor, asked: Namespace, folder: Path) -> None:
    classifies = type(model).__name__.endswith("Classification")
    if asked.rank:
        import peft

        if asked.quantize:
            model = peft.prepare_model_for_kbit_training(model, asked.checkpointing)
        model = peft.get_peft_model(model, peft.LoraConfig(r=asked.rank, target_modules="all-linear"))
    settings = transformers.TrainingArguments(
        folder / "out",
        per_device_train_batch_size=asked.batch,
        max_steps=_STEPS,
        optim={"adamw": "adamw_torch"}.get(asked.optimizer, asked.optimizer),
        gradient_checkpointing=asked.checkpointing,
        bf16=asked.dtype == "bf16",
        fp16=asked.dtype == "fp16",
        save_strategy="no",
        remove_unused_columns=False,
    )
    rows = [
        {"input_ids": row, "attention_mask": torch.ones_like(row), "labels": 0 if classifies else row}
        for row in tokens
    ]
    transformers.Trainer(model, settings, train_dataset=rows).train()


def _by_accelerate(skeleton: Any, asked: Namespace) -> int:
    """`accelerate estimate-memory` knows the weights, and full training with Adam."""
    names = {"4bit": "int4", "8bit": "int8", "fp32": "float32"}
    dtypes = [names.get(asked.quantize or asked.dtype, "float16")]
    arguments = Namespace(model_name="", library_name="transformers", trust_remote_code=False, dtypes=dtypes)
    with patch.object(estimate, "create_empty_model", return_value=skeleton):
        [[_, _, weights, training]] = estimate.gather_data(arguments)
    return int(max(training.values()) if asked.method == "full" else weights)


def main(folder: Path) -> None:
    answer = json.loads((folder / "answer.json").read_bytes())
    asked, builder = Namespace(**answer["settings"]), getattr(transformers, answer["model"]["architecture"])
    config = transformers.AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        skeleton = builder(config)
    save_hollow(skeleton, _DTYPES[asked.weights], folder)
    tokens = torch.randint(5, config.vocab_size - 1000, (asked.batch * _STEPS, asked.seq))
    model = _load(builder, asked, folder)
    if asked.method == "infer":
        _infer(model, tokens, asked)
    else:
        _train(model, tokens, asked, folder)
    peaks = {
        "allocated": torch.cuda.max_memory_allocated(),
        "by_accelerate": _by_accelerate(skeleton, asked),
        "packages": {name: version(name) for name in answer["packages"]},
    }
    (folder / "peaks.json").write_text(json.dumps(peaks), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""One batch for a model."""

from __future__ import annotations

from typing import Any

import torch

from .blueprint import Blueprint
from .loading import DTYPES


def batch_for(blueprint: Blueprint, settings: dict[str, Any]) -> dict[str, Any]:
    rows, length, dtype = (
        settings["batch"],
        settings["seq"] - settings["generated"],
        DTYPES[settings["weights"]],
    )
    config, takes = blueprint.config, blueprint.builder.main_input_name
    if takes == "input_features":  # Whisper's family, whose sound has one length
        batch = {takes: _numbers(dtype, rows, config.num_mel_bins, 2 * config.max_source_positions)}
    elif takes == "pixel_values":
        side = getattr(config, "image_size", 224)
        batch = {takes: _numbers(dtype, rows, getattr(config, "num_channels", 3), side, side)}
    else:
        tokens = _tokens(blueprint, rows, length)
        mask = torch.ones(rows, length, dtype=torch.long)
        if settings["padded"]:
            mask[0, 0 if settings["generated"] else -1] = 0
        batch = {takes: tokens, "attention_mask": mask.cuda()}
        if config.is_encoder_decoder and blueprint.labels is None:
            batch["decoder_input_ids"] = tokens
    return {**batch, **_labels(blueprint, rows, length)} if settings["method"] != "infer" else batch


def _labels(blueprint: Blueprint, rows: int, length: int) -> dict[str, torch.Tensor]:
    if blueprint.labels == "tokens":
        return {"labels": _tokens(blueprint, rows, length)}
    if blueprint.labels == "spans":
        return dict.fromkeys(("start_positions", "end_positions"), torch.zeros(rows, dtype=torch.long).cuda())
    if blueprint.labels == "tags":
        return {"labels": torch.zeros(rows, length, dtype=torch.long).cuda()}
    classes, problem = blueprint.config.num_labels, getattr(blueprint.config, "problem_type", None)
    if classes == 1 or problem in ("regression", "multi_label_classification"):
        return {"labels": torch.zeros(rows, classes).cuda()}
    return {"labels": torch.zeros(rows, dtype=torch.long).cuda()}


def _tokens(blueprint: Blueprint, rows: int, length: int) -> torch.Tensor:
    """The special tokens lie at the ends of a vocabulary."""
    size, end = blueprint.text.vocab_size, getattr(blueprint.text, "eos_token_id", None)
    tokens = torch.randint(size // 4, size // 2 + 1, (rows, length))
    if blueprint.labels == "classes" and blueprint.config.is_encoder_decoder and end is not None:
        tokens[:, -1] = end  # they classify by what they make of this token
    return tokens.cuda()


def _numbers(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")

"""What a config describes: the class that builds the model, and the inputs that the model takes."""

from __future__ import annotations

import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

#: By what the labels of training are. A config that names no class gets the first that its family has.
_TASKS = {
    "SEQ_TO_SEQ_CAUSAL_LM": "tokens",
    "SPEECH_SEQ_2_SEQ": "tokens",
    "MASKED_LM": "tokens",
    "CAUSAL_LM": "tokens",
    "IMAGE_TEXT_TO_TEXT": "tokens",
    "IMAGE_CLASSIFICATION": "classes",
    "SEQUENCE_CLASSIFICATION": "classes",
    "TOKEN_CLASSIFICATION": "tags",
    "QUESTION_ANSWERING": "spans",
}
_INPUTS = ("input_ids", "input_features", "pixel_values")
_MOST_LAYERS = 1024


class Unserved(Exception):
    """The message reads on from the model's name."""


@dataclass(frozen=True)
class Blueprint:
    config: Any
    builder: Any  # the model's class
    labels: str | None  # None for a model without a head, which can only be run

    @classmethod
    def read(cls, folder: Path, to_train: bool) -> Blueprint:
        stated = json.loads((folder / "config.json").read_bytes())
        release = f"transformers {transformers.__version__}"
        named = [name for name in stated.get("architectures") or () if hasattr(transformers, name)]
        is_known = stated["model_type"] in transformers.CONFIG_MAPPING
        if stated.get("auto_map") and not (is_known and named):
            raise Unserved(f"needs code of its own that {release} lacks, and fit runs no remote code")
        if not is_known:
            raise Unserved(f"is of the type {stated['model_type']!r}, which {release} does not know")
        try:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:
            raise Unserved(f"has a config that {release} refuses: {error}") from None
        for key in [key for key in vars(config) if key.endswith("layerdrop")]:
            setattr(config, key, 0.0)  # sooner or later a step drops no layer
        # Generation reads its tokens and beams from the file, so that needs the defaults too.
        (folder / "config.json").write_text(
            json.dumps({**config.to_dict(), **stated}, default=str), encoding="utf-8"
        )
        heads = _heads(config)
        usable = [name for name in named if name in heads or not to_train]
        if not (usable or heads):
            raise Unserved("is no causal, encoder or encoder-decoder model; gpumatrix try runs any program")
        name = [*usable, *heads][0]
        blueprint = cls(config, getattr(transformers, name), heads.get(name))
        if blueprint.builder.main_input_name not in _INPUTS:
            takes = blueprint.builder.main_input_name
            raise Unserved(f"takes {takes}, which fit cannot make; gpumatrix try runs any program")
        if getattr(blueprint.text, "num_hidden_layers", 0) > _MOST_LAYERS:
            raise Unserved(f"has more layers than the limit of {_MOST_LAYERS}")
        return blueprint

    @property
    def text(self) -> Any:
        """The part of the config that is about the language model."""
        return getattr(self.config, "text_config", None) or self.config

    @property
    def generates(self) -> bool:
        return self.labels == "tokens" and bool(self.builder.can_generate())

    def skeleton(self) -> Any:
        """The model without its weights."""
        try:
            with torch.device("meta"):
                model = self.builder(copy.deepcopy(self.config))
        except Exception as error:
            raise Unserved(f"cannot be built from its config: {type(error).__name__}: {error}") from None
        model.tie_weights()
        return model

    def describe(self, skeleton: Any) -> dict[str, Any]:
        rotates = any(getattr(self.text, key, None) for key in ("rope_parameters", "rope_theta"))
        return {
            "architecture": self.builder.__name__,
            "parameters": sum(each.numel() for each in skeleton.parameters()),
            "generates": self.generates,
            "context": self._context(skeleton),
            "runs_past_context": rotates,
            "takes_text": self.builder.main_input_name == "input_ids",
            "takes_more": any(getattr(self.config, f"{part}_config", None) for part in ("vision", "audio")),
        }

    def _context(self, skeleton: Any) -> int | None:
        keys = ("max_target_positions", "max_position_embeddings", "max_seq_len")
        most = next((most for key in keys if (most := getattr(self.text, key, None) or 0) > 0), None)
        # RoBERTa's family counts positions from after the padding token.
        tables = [module for name, module in skeleton.named_modules() if name.endswith("position_embeddings")]
        padding = next((getattr(table, "padding_idx", None) for table in tables), None)
        return most and int(most) - (0 if padding is None else padding + 1)


def _heads(config: Any) -> dict[str, str]:
    """The family's classes that can be trained, with the kind of their labels."""
    heads: dict[str, str] = {}
    for task, labels in _TASKS.items():
        names = getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES", {}).get(config.model_type, ())
        for name in [names] if isinstance(names, str) else names:
            heads.setdefault(name, labels)
    return heads

"""Finds a model's config.json, here or on the Hugging Face Hub. Nothing else of a model is read."""

from __future__ import annotations

import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._base import UserError, one_line, read_text

_FILE = "config.json"
_LIMIT = 4 * 2**20
_HUB_ID = re.compile(
    r"(?:https://(?:huggingface\.co|hf\.co)/)?(\w[\w.-]*(?:/\w[\w.-]*)?)(?:/|/tree/main/?)?", re.ASCII
)
#: They choose files to load or kernels to fetch.
_NOT_TAKEN = re.compile(r"_.*|transformers_weights|(?:attn|experts)_implementation")
_NO_CONFIG = f"has no {_FILE}; for an adapter or a GGUF file, name the model that it was made from"
_LOCAL_COPY = f"or give the path of its {_FILE}"


@dataclass(frozen=True)
class ModelConfig:
    name: str  # as the user gave it
    content: dict[str, Any]

    @property
    def is_fp32(self) -> bool:
        """Checkpoints from before configs named a type are."""
        dtype = self.content.get("dtype") or self.content.get("torch_dtype")
        return (
            dtype == "float32"
            if dtype
            else "architectures" in self.content and "text_config" not in self.content
        )


def find_config(model: str) -> ModelConfig:
    """`model` is a Hub id, a folder or a file. Raises UserError."""
    path = Path(os.path.expanduser(model))
    on_hub = _HUB_ID.fullmatch(model)
    if on_hub and not os.path.exists(path) and not model.endswith(".json"):
        path = _download(on_hub[1])
    elif os.path.isdir(path):
        path /= _FILE
        if not os.path.exists(path):
            raise UserError(f"{model}: {_NO_CONFIG}")
    try:
        content = json.loads(read_text(path, limit=_LIMIT), object_hook=_without_choices)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: is not JSON: {error}") from None
    if not isinstance(content, dict) or not isinstance(content.get("model_type"), str):
        raise UserError(f"{model}: its config has no model_type, so it is no model of transformers")
    if quantized := content.get("quantization_config"):
        how = quantized.get("quant_method") if isinstance(quantized, dict) else None
        raise UserError(
            f"{model}: is already quantized{f' with {how}' if how else ''}, which fit cannot rebuild; "
            "name the model that it was made from, with --quantize"
        )
    return ModelConfig(model, content)


def _without_choices(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if not _NOT_TAKEN.fullmatch(key)}


def _download(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(name, _FILE))
    except errors.GatedRepoError:
        problem = f"is gated; accept its terms on the Hub and set HF_TOKEN, {_LOCAL_COPY}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = "is no folder here, and no public model on the Hub; for a private one set HF_TOKEN"
    except errors.LocalEntryNotFoundError as error:
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        cause = f"the Hub answers with status {status}" if status else "the Hub cannot be reached"
        problem = f"is no folder here, and {cause}; check the name and the network, {_LOCAL_COPY}"
    except errors.EntryNotFoundError:
        problem = _NO_CONFIG
    except Exception as error:  # each release of the client has its own errors of the network
        problem = (
            f"its config cannot be fetched ({one_line(str(error))[:200]}); try again later, {_LOCAL_COPY}"
        )
    raise UserError(f"{name}: {problem}")

"""A checkpoint with a real one's headers, whose weights are a hole in the file."""

from __future__ import annotations

import json
import struct
from pathlib import Path
from typing import Any

import torch
import transformers

_NAMES = {
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}
#: Linux refuses to map a file that is larger than the machine's memory.
_SHARD_BYTES = 2**30


def save_hollow(skeleton: Any, dtype: torch.dtype, folder: Path) -> None:
    """In the type that will be loaded. Converting another would only cost the host time."""
    shards: list[dict[str, Any]] = [{}]
    ends = [0]
    for name, weight in _as_published(skeleton).items():
        if ends[-1] > _SHARD_BYTES:
            shards.append({})
            ends.append(0)
        stored = dtype if weight.is_floating_point() else weight.dtype
        start = ends[-1]
        ends[-1] += weight.numel() * torch.empty(0, dtype=stored).element_size()
        shards[-1][name] = {"dtype": _NAMES[stored], "shape": weight.shape, "data_offsets": [start, ends[-1]]}
    files = {}
    for number, (shard, end) in enumerate(zip(shards, ends)):
        header = json.dumps({"__metadata__": {"format": "pt"}, **shard}).encode()
        header += b" " * (-len(header) % 8)
        path = folder / f"model-{number}.safetensors"
        path.unlink(missing_ok=True)  # an earlier model may still have it mapped
        with path.open("wb") as file:
            file.write(struct.pack("<Q", len(header)) + header)
            file.truncate(file.tell() + end)
        files.update(dict.fromkeys(shard, path.name))
    index = json.dumps({"metadata": {}, "weight_map": files})
    (folder / "model.safetensors.index.json").write_text(index, encoding="utf-8")


def _as_published(skeleton: Any) -> dict[str, torch.Tensor]:
    """A tied weight is saved once. Experts are saved apart, and joining them takes memory while loading."""
    first_names: dict[int, str] = {}
    weights = {
        name: weight.detach()
        for name, weight in skeleton.state_dict(keep_vars=True).items()
        if first_names.setdefault(id(weight), name) == name
    }
    revert = getattr(transformers.modeling_utils, "revert_weight_conversion", None)  # since transformers 5
    return dict(revert(skeleton, weights)) if revert else weights

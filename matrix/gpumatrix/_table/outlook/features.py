"""The built-in suite's features as a card's owner knows them, and the versions that each rests on."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..._compat import ADVISED_LIBRARIES, packages_for

#: Stands among the packages for the CUDA toolkit, as it does in the known issues.
TOOLKIT = "nvcc"


@dataclass(frozen=True)
class Feature:
    name: str
    words: str
    rests_on: Sequence[str]  # a run speaks for the feature where it had the same versions of these
    goes_by_prefetch: bool = False
    unlike_on_windows: str = ""  # why a run on Linux says nothing about it there


def _features() -> dict[str, Feature]:
    entries = json.loads((Path(__file__).parent / "data" / "features.json").read_text(encoding="utf-8"))
    return {
        name: Feature(
            name, **{"rests_on": ("torch", *(ADVISED_LIBRARIES if packages_for([name]) else ())), **entry}
        )
        for name, entry in entries.items()
    }


#: The most wanted first.
FEATURES = _features()
FEATURE_WORDS = {name: feature.words for name, feature in FEATURES.items()}
#: Units of a card, which the suite has no check for.
_UNIT_WORDS = {
    "fp16": "fp16 arithmetic",
    "dp4a": "int8 dot products",
    "tensor_cores": "tensor cores",
    "int8_tensor_cores": "int8 tensor cores",
}


def in_words(features: Iterable[str]) -> str:
    return ", ".join(FEATURE_WORDS.get(name) or _UNIT_WORDS.get(name, name) for name in features)

"""The stack that `gpumatrix run --packages` spells out, so that a command needs no config."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from .._base import UserError
from .._base.config import Config, StackSpec, stack_of

_DEFAULT_LABEL = "custom"
#: PyPI's build has no label, and `torch_build` knows which one it is.
_TORCH_BUILD = re.compile(r"(torch==[\d.]+)\+(cpu|cu\d{3})")


def stated_stack(
    packages: Sequence[str], python: str | None, labels: Sequence[str], config: Config
) -> StackSpec:
    """Of a configured stack with the same name it keeps the variables, which a source build needs."""
    if len(labels) > 1:
        raise UserError("--packages makes one stack, so --stack can be given only once, as its label")
    label = labels[0] if labels else _DEFAULT_LABEL
    keys: dict[str, object] = {"packages": [_TORCH_BUILD.sub(r"\1", text) for text in packages]}
    if build := next(filter(None, map(_TORCH_BUILD.fullmatch, packages)), None):
        keys["torch_build"] = build[2]
    if python:
        keys["python"] = python
    stack = stack_of(label, keys)
    namesake = next((each for each in config.stacks if each.name == label), stack)
    return replace(stack, env=namesake.env, gpu_env=namesake.gpu_env)

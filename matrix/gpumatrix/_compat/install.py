"""Command lines that give exactly the chosen builds."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .._base import shell_line

if TYPE_CHECKING:
    from .environment import Environment

_PYTORCH_INDEX = "https://download.pytorch.org/whl/"


def indexes_of(pins: Mapping[str, str]) -> list[str]:
    labels = (version.partition("+")[2] for version in pins.values())
    return [_PYTORCH_INDEX + label for label in dict.fromkeys(labels) if re.fullmatch(r"cu\d+|cpu", label)]


def install_line(pins: Mapping[str, str], os: str, environment: Environment | None = None) -> str:
    """PyTorch's index is an extra one, since it lacks the other packages.

    pip may take a version from either index, so a build from PyTorch's is pinned with its label.
    """
    words = [f"{name}=={version}" for name, version in pins.items()]
    for index in indexes_of(pins):
        words += ["--extra-index-url", index]
    if environment and not (environment.has_pip or environment.is_elsewhere) and indexes_of(pins):
        # Otherwise uv takes every package that PyTorch's index mirrors from there, however old.
        words += ["--index-strategy", "unsafe-best-match"]
    return pip_line("install", words, os, environment)


def pip_line(verb: str, words: Sequence[str], os: str, environment: Environment | None) -> str:
    if environment is None or environment.is_elsewhere:
        return command_line(["pip", verb, *words], os)
    python = str(environment.interpreter.executable)
    if environment.has_pip:
        return command_line([python, "-m", "pip", verb, *words], os)
    return command_line(["uv", "pip", verb, "--python", python, *words], os)


def command_line(words: Sequence[str], os: str) -> str:
    line = shell_line(words, windows=os == "windows")
    return f"& {line}" if line.startswith('"') else line  # PowerShell takes a quoted word for a string

"""The plugin's marker names, and which of them the project keeps for itself."""

from __future__ import annotations

import re

import pytest

from .._core import ARCHITECTURES

OS_MARKERS = {"linux": "Linux, not WSL", "windows": "Windows, not WSL", "wsl": "WSL"}
_MEANINGS = {
    **{name: f"needs a GPU of the {name.title()} architecture" for name in ARCHITECTURES},
    **{name: f"needs {system}" for name, system in OS_MARKERS.items()},
    "prefetch": "needs a GPU that can prefetch managed memory",
    "no_prefetch": "needs a GPU that cannot prefetch managed memory",
    "hardware(cc, features, memory, count, packages, kernels, silicon)": "needs such an NVIDIA GPU",
    "known_issue(reason, match, outcome, **condition)": "a strict expected failure under a condition",
    "feature(name)": "the row of the support table that the test belongs to",
    "managed_memory": "allocates CUDA managed memory; skipped with GPUMATRIX_NO_MANAGED_MEMORY=1",
}
_LINES = {
    re.split(r"\(", usage)[0]: f"{usage}: {meaning} (gpumatrix)" for usage, meaning in _MEANINGS.items()
}
NAMES = frozenset(_LINES)


def register(config: pytest.Config) -> None:
    theirs = left_to_the_project(config)
    for name, line in _LINES.items():
        if name not in theirs:
            config.addinivalue_line("markers", line)


def left_to_the_project(config: pytest.Config) -> frozenset[str]:
    """Complete only after collection, since a conftest.py deep in the tree may register a name."""
    taken = config.getini("gpumatrix_markers")
    taken = {name for word in taken for name in word.split(",") if name}
    if strangers := sorted(taken - NAMES):
        from .._core import unknown

        raise pytest.UsageError(f"gpumatrix_markers: {unknown('marker', strangers[0], _LINES)}")
    lines = set(config.getini("markers")) - set(_LINES.values())
    return (NAMES & {re.split(r"[:(]", line)[0].strip() for line in lines}) - taken

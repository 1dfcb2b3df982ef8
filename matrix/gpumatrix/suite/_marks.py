"""Says where a check runs and what it needs, without importing any of that."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import pytest

from pytest_gpumatrix._core.records import find_distribution

BITSANDBYTES = ("torch", "bitsandbytes")


def runs_on(*devices: str, libraries: Sequence[str] = ("torch",), **card: Any) -> pytest.MarkDecorator:
    """Parametrises the `device` fixture. `card` holds further arguments for the `hardware` marker."""
    missing = [name for name in libraries if not is_installed(name)]
    kernels = [name for name in libraries if name in BITSANDBYTES]
    marks = {
        "cpu": pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}"),
        "cuda": pytest.mark.hardware(packages=list(libraries), kernels=kernels, **card),
    }
    parameters = [pytest.param(name, marks=marks[name]) for name in devices]
    return pytest.mark.parametrize("device", parameters, indirect=True)


@cache
def is_installed(name: str) -> bool:
    return find_distribution(name, sys.path) is not None

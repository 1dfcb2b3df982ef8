"""What Triton needs of the machine."""

from __future__ import annotations

import os
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from ._refusals import need_host_compiler

#: torch refuses Triton below it.
TRITON_CARDS = ">=7.0"


def need_triton() -> None:
    if find_spec("triton") is None:
        pytest.skip("no compiler: Triton is not installed")
    if os.name == "nt":  # Triton's Windows builds bring a C compiler of their own
        return
    # Triton builds its launcher as a Python extension.
    need_host_compiler(os.environ.get("CC"), "gcc", "clang")
    headers = (sysconfig.get_path("include"), sysconfig.get_config_var("INCLUDEPY"))
    if not any(Path(folder, "Python.h").is_file() for folder in headers if folder):
        pytest.skip("no compiler: Triton needs Python's C headers (Python.h), which are not installed")

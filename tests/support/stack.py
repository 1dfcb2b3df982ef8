"""A real CPU stack, for the tests of the built-in suite: the interpreter in TEST_STACK_PYTHON."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SUITE = ROOT / "matrix" / "gpumatrix" / "suite"


@dataclass(frozen=True)
class Stack:
    python: str

    def run(self, *arguments, path=(), env=None, timeout=600):
        """Runs the interpreter with the plugin and the suite importable, after the folders in `path`."""
        folders = [*path, ROOT / "plugin", ROOT / "matrix"]
        settings = {
            "PYTHONPATH": os.pathsep.join(map(str, folders)),
            "PYTHONUTF8": "1",
            "HF_HUB_OFFLINE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        return subprocess.run(
            [self.python, *map(str, arguments)],
            env={**os.environ, **settings, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )

    def run_suite(self, *arguments, **options):
        """Runs pytest with the suite's configuration; `arguments` name what to run."""
        setup = ["-p", "pytest_gpumatrix._plugin", "-c", SUITE / "pytest.ini", "--rootdir", SUITE]
        return self.run("-m", "pytest", *setup, *arguments, **options)


@pytest.fixture(scope="session")
def stack():
    """An interpreter with pytest, torch, transformers, peft and bitsandbytes."""
    python = os.environ.get("TEST_STACK_PYTHON")
    if not python:
        pytest.skip("TEST_STACK_PYTHON does not name the interpreter of a CPU stack")
    if not shutil.which(python):
        pytest.fail(f"TEST_STACK_PYTHON={python} is not a program", pytrace=False)
    return Stack(python)

"""What the benchmarks of simulation share: running a module of theirs as a simulated card."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_gpumatrix._emulation import Observed, Watch, parse_profile, under_profile
from pytest_gpumatrix._simulation import simulating

ROOT = Path(__file__).parents[1]
#: The interpreter that has a CUDA build of torch and the other libraries.
PYTHON = os.environ.get("TEST_STACK_PYTHON", sys.executable)
_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "USE_HUB_KERNELS": "0",
    "GPUMATRIX_NO_MANAGED_MEMORY": "1",
}


def with_source(environment: Mapping[str, str]) -> dict[str, str]:
    """Lets any interpreter import this checkout."""
    path = filter(None, [str(ROOT / "plugin"), str(ROOT / "matrix"), environment.get("PYTHONPATH")])
    return {**environment, **_SETTINGS, "PYTHONPATH": os.pathsep.join(path)}


def run_module(card: str | None, words: Sequence[str]) -> tuple[subprocess.CompletedProcess[str], Observed]:
    """As the simulated card, or without one on this machine's GPU."""
    plain = with_source(os.environ)
    with Watch.start() as watch:
        ended = subprocess.run(
            [PYTHON, "-m", *words],
            cwd=ROOT,
            env=simulating(parse_profile(card), plain, watch) if card else under_profile(None, plain, watch),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        return ended, watch.read()

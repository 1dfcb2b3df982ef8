"""Runs the checks of on_the_card.py with a real CUDA build of torch, in one process as its import is slow."""

import os
import subprocess
from pathlib import Path

import pytest

from pytest_gpumatrix._emulation import Watch, parse_profile
from pytest_gpumatrix._simulation import obstacle, simulating
from tests.support.stack import ROOT


@pytest.mark.slow
def test_values_on_a_simulated_card():
    if not (python := os.environ.get("TEST_CUDA_PYTHON")):
        pytest.skip("TEST_CUDA_PYTHON does not name an interpreter with a CUDA build of torch")
    assert obstacle(python) is None
    settings = {
        "PYTHONPATH": str(ROOT / "plugin"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "1",
    }
    options = ["-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "-q", "--tb=short"]
    with Watch.start() as watch:
        ended = subprocess.run(
            [python, "-m", "pytest", *options, Path(__file__).with_name("on_the_card.py")],
            env=simulating(parse_profile("RTX 3060"), {**os.environ, **settings}, watch),
            capture_output=True,
            text=True,
            check=False,
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        assert watch.read().doubts == ()

"""Puts a fake CUDA driver, compiled from C, on the library path of child processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

GTX_980 = "GeForce GTX 980,5.2,4096,0"
P100 = "Tesla P100-PCIE-16GB,6.0,16276,1"
P40 = "Tesla P40,6.1,24445,1"
T4 = "Tesla T4,7.5,15360,1"
GTX_1660 = "NVIDIA GeForce GTX 1660,7.5,6144,1"
RTX_3090 = "NVIDIA GeForce RTX 3090,8.6,24576,1"
H100 = "NVIDIA H100 80GB HBM3,9.0,81079,1"


def build_fake_driver(folder, *flags):
    sources = [Path(__file__).with_name(name) for name in ("fake_driver.c", "fake_driver_work.c")]
    command = [
        "cc",
        "-shared",
        "-fPIC",
        *flags,
        "-Wl,-Bsymbolic,-soname,libcuda.so.1",
        "-o",
        folder / "libcuda.so.1",
        *sources,
        "-ldl",
    ]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def fake_driver_folder(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the fake driver needs Linux and a C compiler")
    return build_fake_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def cards(fake_driver_folder, monkeypatch):
    """`cards(P40, H100)` gives those GPUs to every process started afterwards; `cards()` gives none."""

    def install(*descriptions):
        paths = [str(fake_driver_folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join(paths))
        monkeypatch.setenv("FAKE_DRIVER_GPUS", ";".join(descriptions))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install

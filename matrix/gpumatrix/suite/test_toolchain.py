"""The installed CUDA toolkit builds code that runs on this card."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import uuid
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_gpumatrix import Gpu, note
from pytest_gpumatrix._core.hardware import find_nvcc, nvcc_version

from ._marks import runs_on
from ._refusals import need_host_compiler, skip_on_machine_fault
from ._verify import verify

if TYPE_CHECKING:
    import torch

_SOURCES = Path(__file__).with_name("cuda")


@pytest.fixture
def nvcc() -> Path:
    found = find_nvcc()
    if found is None:
        pytest.skip("no compiler: nvcc is neither in CUDA_HOME nor on the PATH")
    need_host_compiler(os.environ.get("NVCC_CCBIN"), "g++", "clang++")
    note(f"nvcc {nvcc_version(found) or 'of an unknown version'}")
    return found


@pytest.mark.feature("nvcc")
@pytest.mark.hardware(kernels=[])
def test_nvcc_kernel(gpu: Gpu, nvcc: Path, tmp_path: Path) -> None:
    """The program holds code for this card alone: a cubin, and under a profile the PTX that it came from."""
    gpu.confirm_use()  # at once, since a refusal to build is this card's result too
    program = tmp_path / ("squares.exe" if sys.platform == "win32" else "squares")
    number = f"{gpu.cc.major}{gpu.cc.minor}"
    code = f"[sm_{number},compute_{number}]" if gpu.emulated else f"sm_{number}"

    _run(nvcc, f"-gencode=arch=compute_{number},code={code}", _SOURCES / "squares.cu", "-o", program)
    if gpu.simulated:
        pytest.skip("nvcc built the program, and a simulated card cannot run its kernel")
    with skip_on_machine_fault():
        architecture, *results = _run(program, gpu.device.partition(":")[2]).split()

    assert architecture == f"{number}0", f"the kernel that ran was not built for {gpu.cc.sm}"
    assert list(map(float, results)) == [(0.5 * index) ** 2 for index in range(256)]  # all exact in fp32


@pytest.mark.feature("torch-extension")
@pytest.mark.usefixtures("nvcc")
@runs_on("cuda")
def test_torch_extension(device: torch.device, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """torch chooses the architecture flags, as it does for every extension that names none."""
    import torch

    # An environment that is not activated has its ninja off the PATH.
    monkeypatch.setenv("PATH", os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")]))
    if shutil.which("ninja") is None:
        pytest.skip("no compiler: torch builds extensions with ninja, which is not installed")
    if find_spec("setuptools") is None:
        pytest.skip("no compiler: torch builds extensions with setuptools, which is not installed")
    from torch.utils import cpp_extension

    name = f"gpumatrix_{uuid.uuid4().hex}"  # a process can register a name once, and may serve several cards
    sources = [str(_SOURCES / "extension.cpp"), str(_SOURCES / "extension_kernel.cu")]
    values, start = torch.randn(2, 1000)
    reference = start.double() + values.double() ** 2
    sums = start.to(device)

    with skip_on_machine_fault():
        cpp_extension.load(name, sources, build_directory=str(tmp_path), is_python_module=False)
    getattr(torch.ops, name).add_squares(values.to(device), sums)

    verify("the operator's result", sums, reference, on=device, tolerance=1e-6)


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode != 0:
        said = (done.stderr + done.stdout).strip()
        raise RuntimeError(f"{Path(command[0]).name} ended with status {done.returncode}: {said}")
    return done.stdout

"""What to install for a card."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import GpuModel, parse_driver, resolve_gpu

from ..._compat import ADVISED_LIBRARIES, needs_for, parse_feature
from .advice import Advice, advise


def recommend(
    gpu: GpuModel | Capability | str,
    os: str = "linux",
    *,
    driver: Version | str | None = None,
    python: str | None = None,
    features: Iterable[str] = (),
    libraries: Sequence[str] = ADVISED_LIBRARIES,
) -> Advice:
    """The newest stack that holds kernels for the card and has no known issue, for a new environment.

    `os` is linux, windows or wsl, and `python` a version such as 3.11. `libraries` are those to install
    beside torch: `libraries=()` gives a line for torch alone.

    The answer's `install` is the pip line for that OS's shell, and `packages` its versions, such as
    `{"torch": "2.7.1+cu126"}`. Where there is no stack, `install` is None and `problem` says why.
    `limits` lists what the card cannot do, and `evidence` what the answer rests on.
    Raises ValueError for an unknown card or feature.
    """
    if isinstance(gpu, Capability):
        gpu = GpuModel(f"{gpu.arch.title()} {gpu}", gpu)
    needs = replace(
        needs_for([gpu if isinstance(gpu, GpuModel) else resolve_gpu(gpu)], os),
        driver=parse_driver(str(driver)) if driver else None,
        python=python,
        features=tuple(map(parse_feature, features)),
        libraries=tuple(libraries),
    )
    return advise(needs)

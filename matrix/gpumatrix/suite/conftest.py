"""The `device` fixture, the suite's environment, the launch count and the known issues."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from ._expected import known_issue_markers
from ._hub import go_offline_without_a_hub
from ._launches import launches_so_far, verify_launches_since
from ._refusals import skip_on_machine_fault, unsupported_on

if TYPE_CHECKING:
    import torch

_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "BITSANDBYTES_NOWELCOME": "1",
    "USE_TF": "0",  # transformers 4 imports TensorFlow and JAX where it finds them
    "USE_FLAX": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compilers costs more than one kernel does
}
#: These overrule the precision or the architecture that a check asks for.
_OVERRIDES = ("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "TORCH_CUDA_ARCH_LIST")
_LAUNCHES_BEFORE = pytest.StashKey["int | None"]()


def pytest_configure() -> None:
    os.environ.update(_SETTINGS)
    for name in _OVERRIDES:
        os.environ.pop(name, None)


def pytest_itemcollected(item: pytest.Item) -> None:
    if isinstance(item, pytest.Function):
        for marker in known_issue_markers(item):
            item.add_marker(marker)
    if feature := item.get_closest_marker("feature"):
        item.extra_keyword_matches.add(feature.args[0])  # so that `-k qlora-training` picks a feature


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> None:
    """The fixtures are set up by now, and their launches do not count."""
    if pyfuncitem.get_closest_marker("hardware"):
        pyfuncitem.stash[_LAUNCHES_BEFORE] = launches_so_far()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Reached only by a check that has passed."""
    verify_launches_since(item.stash.get(_LAUNCHES_BEFORE, None), "the check")


@pytest.fixture
def device(request: pytest.FixtureRequest) -> Iterator[torch.device]:
    """The CPU, or the card that the check was given. `runs_on` supplies the parameter."""
    go_offline_without_a_hub()
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)  # on a busy machine, threads that share such small tensors mostly wait
    if request.param == "cpu":
        yield torch.device("cpu")
        return
    gpu = request.getfixturevalue("gpu")
    card = torch.device(gpu.device)
    if torch.version.cuda is None:
        pytest.skip(f"torch {torch.__version__} is built without CUDA; `gpumatrix advise` names a CUDA build")
    no_kernels = f"torch {torch.__version__} holds no GPU code for this card"
    with skip_on_machine_fault(), unsupported_on("no kernel image is available", no_kernels):
        torch.cuda.init()
        torch.ones(1).to(card).neg().item()
    if launches_so_far() is None:  # as on Windows. `verify` then shows that each result lay on the card.
        gpu.confirm_use()
    with torch.cuda.device(card):
        yield card

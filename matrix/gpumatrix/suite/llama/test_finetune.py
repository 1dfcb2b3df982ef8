"""`llama-finetune` trains every weight of an f32 model. The LoRA trainer that preceded it is gone."""

from __future__ import annotations

import math
import re
from pathlib import Path

import pytest

from pytest_gpumatrix import Gpu, note, unsupported

from .inference import ordinal
from .tiny_model import distance
from .training import EPOCHS, Training, find_program, list_devices, train, weight_change

pytestmark = pytest.mark.feature("llama-cpp-finetune")


@pytest.fixture(scope="session")
def program() -> str:
    return find_program()


def assert_loss_falls(training: Training) -> None:
    losses = training.losses
    assert len(losses) == EPOCHS, f"expected the losses of {EPOCHS} epochs, and found {losses}"
    assert 0 < losses[-1] < 0.8 * losses[0] < math.inf, f"the loss did not fall: {losses}"


def train_on_cpu(program: str, model: Path, trained: Path) -> Training:
    training = train(program, model, trained, None)
    assert_loss_falls(training)
    assert set(training.operations) <= {"CPU", "BLAS"}, f"the CPU run used {sorted(training.operations)}"
    assert weight_change(model, trained).any(), "the saved model has the weights that it started with"
    return training


def test_finetune_lowers_loss_on_cpu(program: str, models: dict[str, Path], tmp_path: Path) -> None:
    losses = train_on_cpu(program, models["f32"], tmp_path / "cpu.gguf").losses
    note(f"The loss falls from {losses[0]:.3g} to {losses[-1]:.3g}")


# The program need not be of the same build as llama-cpp-python, so no package's kernels speak for it.
@pytest.mark.hardware(kernels=[])
def test_finetune_offload_agrees_with_cpu(
    gpu: Gpu, program: str, models: dict[str, Path], tmp_path: Path
) -> None:
    device, model = f"CUDA{ordinal(gpu)}", models["f32"]
    devices = list_devices(program)
    if not re.search(rf"\b{device}:", devices):
        if "cuda_init" in devices or re.search(r"\bCUDA\d+:", devices):
            pytest.skip(
                "llama-finetune has CUDA and could not open the card; is the driver older than the build?"
            )
        unsupported("this llama-finetune was built without CUDA")

    offloaded = train(program, model, tmp_path / "gpu.gguf", device)
    held, operations = offloaded.weight_mib.get(device, 0), offloaded.operations
    assert held > 0.9 * model.stat().st_size / 2**20, f"the weights were in {offloaded.weight_mib} (MiB)"
    assert operations[device] > 0.9 * sum(operations.values()), f"training ran on {dict(operations)}"
    gpu.confirm_use()
    assert_loss_falls(offloaded)

    on_cpu = train_on_cpu(program, model, tmp_path / "cpu.gguf")
    assert offloaded.losses == pytest.approx(on_cpu.losses, rel=0.03), "the losses differ from the CPU's"
    error = distance(weight_change(model, tmp_path / "gpu.gguf"), weight_change(model, tmp_path / "cpu.gguf"))
    assert error < 0.15, f"the weight updates differ from the CPU's by {error:.2g}"
    note(f"Training ran on the GPU, with {held:.1f} MiB of weights in its memory")
    note(f"The weight updates are within {error:.2g} of the CPU's")

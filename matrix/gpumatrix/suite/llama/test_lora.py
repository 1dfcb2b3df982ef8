"""An f32 LoRA on each kind of base model, on the CPU and offloaded (ggml-org/llama.cpp#3762)."""

from __future__ import annotations

from pathlib import Path

import pytest

from pytest_gpumatrix import Gpu, note

from .inference import Offload, logits, offload_to
from .tiny_model import BASES, BLOCKS, distance, lora_weights, merged, read_weights, write_model

pytestmark = [pytest.mark.usefixtures("bindings"), pytest.mark.parametrize("base", BASES)]
on_gpu = pytest.mark.hardware(kernels=["llama-cpp-python"])

# A card multiplies f32 as TF32 and sums f16 in f16. For a quantized base, the activations are rounded too.
TOLERANCE = {"f32": 0.02, "f16": 0.02, "q8_0": 0.08, "q4_0": 0.08}
LEAST_EFFECT = 0.3
LAYERS = {"partial": BLOCKS // 2 + 1, "full": BLOCKS + 1}


def assert_adapter_applies(model: Path, lora: Path, base: str, folder: Path, offload: Offload | None) -> None:
    adapted = logits(model, lora, offload)
    effect = distance(adapted, logits(model, offload=offload))
    assert effect > LEAST_EFFECT, f"the adapter moved the logits by only {effect:.2g}"
    reference = write_model(folder / "merged.gguf", merged(read_weights(model), lora_weights()))
    error = distance(adapted, logits(reference))
    assert error < TOLERANCE[base], f"base and adapter differ from the merged model by {error:.2g}"
    note(f"The adapter moves the logits by {effect:.2g}, to within {error:.2g} of the merged model")


@pytest.mark.feature("llama-cpp-lora")
def test_lora_changes_logits_on_cpu(models: dict[str, Path], lora: Path, base: str, tmp_path: Path) -> None:
    assert_adapter_applies(models[base], lora, base, tmp_path, None)


@on_gpu
@pytest.mark.feature("llama-cpp-lora")
def test_lora_changes_logits_on_gpu(
    gpu: Gpu, models: dict[str, Path], lora: Path, base: str, tmp_path: Path
) -> None:
    assert_adapter_applies(models[base], lora, base, tmp_path, offload_to(gpu, LAYERS["full"]))
    gpu.confirm_use()


@on_gpu
@pytest.mark.feature("llama-cpp-offload")
@pytest.mark.parametrize("extent", LAYERS)
def test_offload_agrees_with_cpu(
    gpu: Gpu, models: dict[str, Path], lora: Path, base: str, extent: str
) -> None:
    offloaded = logits(models[base], lora, offload_to(gpu, LAYERS[extent]))
    gpu.confirm_use()
    error = distance(offloaded, logits(models[base], lora))
    assert error < TOLERANCE[base], f"the offloaded logits differ from the CPU's by {error:.2g}"
    note(f"The logits are within {error:.2g} of the CPU's")

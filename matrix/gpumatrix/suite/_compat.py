"""Every difference between the libraries' releases, from mid-2023 to today."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.version import Version

from pytest_gpumatrix import unsupported

from ._refusals import unsupported_on

if TYPE_CHECKING:
    import torch

#: torch's reasons for not offering an attention back end on this build or card.
ATTENTION_REFUSALS = {
    "flash": r"flash attention only supports (gpu arch|sm)|not compiled with flash|USE_FLASH_ATTENTION",
    "efficient": r"efficient attention only supports (gpu arch|sm)|not compiled with memory efficient",
    "cudnn": r"cudnn \w+ only supports gpu arch|not compiled with cudnn|cudnn version too old",
}
COMPILE_REFUSALS = r"not yet supported for torch\.compile|(dynamo|torch\.compile) is not supported on python"


def older_than(library: str, release: str) -> bool:
    """A checkout or a nightly build counts as the release that it will become."""
    return Version(Version(metadata.version(library)).base_version) < Version(release)


def _need_on_cpu(device: torch.device, library: str, release: str, what: str) -> None:
    if device.type == "cpu" and older_than(library, release):
        unsupported(f"{library} has {what} on a CPU only from {release}")


def need_fp16_matmul(device: torch.device) -> None:
    _need_on_cpu(device, "torch", "2.2", "fp16 matmul")


def need_gradient_scaler(device: torch.device) -> None:
    _need_on_cpu(device, "torch", "2.3", "a gradient scaler")


def gradient_scaler(device: torch.device, **options: Any) -> Any:
    import torch

    if older_than("torch", "2.3"):
        return torch.cuda.amp.GradScaler(**options)
    return torch.amp.GradScaler(device.type, **options)


@contextmanager
def only_attention_backend(name: str) -> Iterator[None]:
    """`name` is math, efficient, flash or cudnn."""
    import torch

    if name == "cudnn" and older_than("torch", "2.3"):
        unsupported("torch has the cuDNN attention back end only from 2.3")
    if older_than("torch", "2.3"):
        choice = torch.backends.cuda.sdp_kernel(
            enable_math=name == "math", enable_mem_efficient=name == "efficient", enable_flash=name == "flash"
        )
    else:
        from torch.nn.attention import SDPBackend, sdpa_kernel

        choice = sdpa_kernel(getattr(SDPBackend, "MATH" if name == "math" else f"{name.upper()}_ATTENTION"))
    with choice:
        yield


def flex_attention_module() -> Any:
    if older_than("torch", "2.5"):
        unsupported("torch has flex attention only from 2.5")
    return import_module("torch.nn.attention.flex_attention")


def fp8_type() -> torch.dtype:
    import torch

    if older_than("torch", "2.2"):
        unsupported("torch has fp8 products only from 2.2")
    return torch.float8_e4m3fn


def fp8_product(
    left: torch.Tensor, right: torch.Tensor, left_scale: torch.Tensor, right_scale: torch.Tensor
) -> torch.Tensor:
    """The operator that fp8 training and inference libraries call. `right` is column-major."""
    import torch

    with unsupported_on(r"_scaled_mm is only supported on"):
        result = torch._scaled_mm(
            left, right, scale_a=left_scale, scale_b=right_scale, out_dtype=torch.float16
        )
    return result[0] if isinstance(result, tuple) else result  # early releases add the largest value


def is_compiling_probe() -> Callable[[], bool]:
    """A function that is true only inside code that `torch.compile` has traced."""
    module = import_module("torch._dynamo" if older_than("torch", "2.3") else "torch.compiler")
    probe: Callable[[], bool] = module.is_compiling
    return probe


def bitsandbytes_for(device: torch.device) -> Any:
    """The library, where it has layers and optimizers for this device."""
    import bitsandbytes  # first: a broken install fails, and is not taken for a refusal

    _need_on_cpu(device, "bitsandbytes", "0.46", "quantized layers and optimizers")
    return bitsandbytes


def bitsandbytes_has_cuda_library() -> bool:
    from bitsandbytes import cextension

    if hasattr(cextension, "COMPILED_WITH_CUDA"):
        return bool(cextension.COMPILED_WITH_CUDA)
    return getattr(cextension.lib, "compiled_with_cuda", False) is True


def optimizer_8bit_refusal(device: torch.device) -> AbstractContextManager[None]:
    if device.type == "cpu" and older_than("bitsandbytes", "0.50"):
        no_kernel = r"Could not run 'bitsandbytes::optimizer_update_8bit|tensors need to be on the same GPU"
        return unsupported_on(no_kernel, "bitsandbytes has 8-bit optimizers on a CPU only from 0.50")
    return nullcontext()


def paged_optimizer_class(device: torch.device, name: str) -> Any:
    bitsandbytes = bitsandbytes_for(device)
    if older_than("bitsandbytes", "0.39"):
        unsupported("bitsandbytes has paged optimizers only from 0.39")
    return getattr(bitsandbytes.optim, name)


def need_4bit() -> None:
    if older_than("bitsandbytes", "0.39"):
        unsupported("bitsandbytes has 4-bit layers only from 0.39")


def load_model(folder: Path, dtype: torch.dtype, **options: Any) -> Any:
    from transformers import AutoModelForCausalLM

    options["torch_dtype" if older_than("transformers", "4.56") else "dtype"] = dtype
    return AutoModelForCausalLM.from_pretrained(str(folder), **options)


def load_quantized_model(folder: Path, device: torch.device, dtype: torch.dtype, **quantization: Any) -> Any:
    from transformers import BitsAndBytesConfig

    bitsandbytes_for(device)
    _need_on_cpu(device, "transformers", "4.45", "quantized models")
    # transformers 5 names the oldest bitsandbytes that it takes; some of 4.x want Intel's extension on a CPU.
    with unsupported_on(r"pip install -U .?bitsandbytes>=|requires.*intel_extension_for_pytorch"):
        return load_model(
            folder,
            dtype,
            quantization_config=BitsAndBytesConfig(**quantization),
            device_map={"": device.index if device.type == "cuda" else "cpu"},
        )


def prepare_for_training(model: Any) -> Any:
    import peft

    kind = "int8" if older_than("peft", "0.4") else "kbit"
    return getattr(peft, f"prepare_model_for_{kind}_training")(model)

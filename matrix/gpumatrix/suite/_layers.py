"""Quantized linear layers, each with the fp32 layer that it stands for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._compat import bitsandbytes_for, need_4bit
from ._launches import computed_on
from ._verify import verify, verify_device, verify_dtype

if TYPE_CHECKING:
    import torch

OUTLIER_THRESHOLD = 6.0  # what transformers gives bitsandbytes


@dataclass
class Layer:
    quantized: Any
    weight: torch.Tensor  # fp32, on the CPU
    bias: torch.Tensor
    device: torch.device

    def inputs(self, rows: int) -> torch.Tensor:
        """fp16 values on the CPU, all below the outlier threshold."""
        import torch

        return torch.randn(rows, self.weight.shape[1]).clamp(-4, 4).half()

    def forward(self, placed_inputs: torch.Tensor) -> torch.Tensor:
        with computed_on(self.device, "the layer"):
            return self.quantized(placed_inputs)

    def verify_output(self, output: torch.Tensor, inputs: torch.Tensor, tolerance: float) -> None:
        __tracebackhide__ = True
        reference = inputs.float() @ self.weight.T + self.bias
        verify("the output", output, reference, on=self.device, tolerance=tolerance)

    def verify_backward(self, output: torch.Tensor, placed_inputs: torch.Tensor, tolerance: float) -> None:
        """Runs the backward pass, which must bring the right gradient to the inputs."""
        import torch

        __tracebackhide__ = True
        upstream = torch.randn(output.shape).half().float()
        with computed_on(self.device, "the backward pass"):
            output.backward(upstream.to(self.device, output.dtype))
        reference = upstream @ self.weight
        verify("the input's gradient", placed_inputs.grad, reference, on=self.device, tolerance=tolerance)


def int8_layer(device: torch.device, inputs: int, outputs: int) -> Layer:
    import torch

    module = bitsandbytes_for(device).nn.Linear8bitLt(
        inputs, outputs, has_fp16_weights=False, threshold=OUTLIER_THRESHOLD
    )
    return _quantize(module, device, torch.int8)


def four_bit_layer(device: torch.device, inputs: int, outputs: int, quant_type: str) -> Layer:
    import torch

    bitsandbytes = bitsandbytes_for(device)
    need_4bit()
    module = bitsandbytes.nn.Linear4bit(inputs, outputs, compute_dtype=torch.float16, quant_type=quant_type)
    return _quantize(module, device, torch.uint8)


def _quantize(module: Any, device: torch.device, storage: torch.dtype) -> Layer:
    """The weights are torch's default, uniform ones. bitsandbytes quantizes them as they move."""
    weight, bias = module.weight.data.clone(), module.bias.data.clone()
    module = module.requires_grad_(False).to(device)
    verify_device("the layer", module.parameters(), device)
    verify_dtype("the quantized weight", module.weight, storage)
    return Layer(module, weight, bias, device)

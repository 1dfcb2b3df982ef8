"""Quantization in blocks, to 8 bits by a given code and to 4 bits, and products with 4-bit weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .work import TYPES, Array, Work, floats, rounded_up

_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
#: What each 4-bit code stands for. NF4's are from appendix E of the QLoRA paper (Dettmers et al., 2023).
_LEVELS = {
    "fp4": (*_FP4, *(-level for level in _FP4)),
    "nf4": (
        *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635),
        *(-0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725),
        *(0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941),
        *(0.7229568362236023, 1.0),
    ),
}


def quantized(values: Tensor, levels: Tensor, block: int) -> tuple[Tensor, Tensor]:
    """The nearest level of each value, after each block is scaled to [-1, 1], and the blocks' scales."""
    count = values.numel()
    blocks = torch.nn.functional.pad(values.float(), (0, -count % block)).view(-1, block)
    scales = blocks.abs().amax(1)
    ascending, codes = levels.sort(stable=True)
    scaled = (blocks / scales[:, None]).nan_to_num(0.0)
    nearest = torch.bucketize(scaled, (ascending[1:] + ascending[:-1]) / 2)
    return codes.to(torch.uint8)[nearest].view(-1)[:count], scales


def restored(codes: Tensor, levels: Tensor, scales: Tensor, block: int) -> Tensor:
    values = torch.nn.functional.pad(levels[codes.long()], (0, -len(codes) % block))
    return (values.view(-1, block) * scales[:, None]).view(-1)[: len(codes)]


def scales_at(address: int, count: int, block: int) -> Array:
    return floats(address, rounded_up(count, block) // block)


def _pairs_at(address: int, count: int) -> Array:
    return Array(address, torch.uint8, (count + 1) // 2)


def _levels(kind: str) -> Tensor:
    return torch.tensor(_LEVELS[kind], dtype=torch.float32, device="cpu")


def _unpacked(pairs: Tensor, count: int) -> Tensor:
    return torch.stack([pairs >> 4, pairs & 15], dim=1).view(-1)[:count]


def _quantize(
    dtype: str, kind: str | None, code: int, source: int, scales: int, out: int, block: int, count: int
) -> Work:
    def formula(values: Tensor, levels: Tensor | None) -> Any:
        codes, largest = quantized(values, _levels(kind) if kind else levels, block)
        if kind:
            codes = torch.nn.functional.pad(codes, (0, count % 2))
            codes = codes[::2] << 4 | codes[1::2]
        return codes, largest

    written = _pairs_at(out, count) if kind else Array(out, torch.uint8, count)
    reads = [Array(source, TYPES[dtype], count), floats(code, 256)]
    return Work(reads, [written, scales_at(scales, count, block)], formula)


def _dequantize(
    dtype: str,
    kind: str | None,
    code: int,
    source: int,
    scales: int,
    out: int,
    block: int,
    count: int,
    _stream: int = 0,
) -> Work:
    def formula(codes: Tensor, largest: Tensor, levels: Tensor | None) -> Any:
        codes, levels = (_unpacked(codes, count), _levels(kind)) if kind else (codes, levels)
        return [restored(codes, levels, largest, block)]

    given = _pairs_at(source, count) if kind else Array(source, torch.uint8, count)
    return Work(
        [given, scales_at(scales, count, block), floats(code, 256)],
        [Array(out, TYPES[dtype], count)],
        formula,
    )


def _row_times_weights(dtype: str, outputs: int, _rows: int, inputs: int, *arguments: int) -> Work:
    (row, weights, scales, code, out), block, count = arguments[:5], arguments[8], outputs * inputs

    def formula(values: Tensor, pairs: Tensor, largest: Tensor, levels: Tensor) -> Any:
        return [
            restored(_unpacked(pairs, count), levels, largest, block).view(outputs, inputs) @ values.float()
        ]

    reads = [Array(row, TYPES[dtype], inputs), _pairs_at(weights, count), scales_at(scales, count, block)]
    return Work([*reads, floats(code, 16)], [Array(out, TYPES[dtype], outputs)], formula, count)


def _rows_times_weights(dtype: str, *arguments: int) -> Work:
    """The scales of the weights may themselves be quantized, in blocks of 256."""
    if len(arguments) != 14:
        raise NotImplementedError
    source, weights, scales, scale_codes, scale_levels, scale_offset, out, bias = arguments[:8]
    rows, outputs, inputs, block, kind = arguments[8:13]
    count, blocks = outputs * inputs, rounded_up(outputs * inputs, block) // block

    def formula(
        values: Tensor, pairs: Tensor, largest: Tensor, codes: Any, levels: Any, offset: Any, added: Any
    ) -> Any:
        if codes is not None:
            largest = restored(codes, levels, largest, 256) + (0 if offset is None else offset)
        matrix = restored(_unpacked(pairs, count), _levels("fp4" if kind == 1 else "nf4"), largest, block)
        return [
            values.float() @ matrix.view(outputs, inputs).to(values.dtype).float().T
            + (0 if added is None else added)
        ]

    reads = [
        *(Array(source, TYPES[dtype], rows, inputs), _pairs_at(weights, count)),
        scales_at(scales, blocks, 256 if scale_codes else 1),
        *(Array(scale_codes, torch.uint8, blocks), floats(scale_levels, 256), floats(scale_offset, 1)),
        Array(bias, TYPES[dtype], outputs),
    ]
    return Work(reads, [Array(out, TYPES[dtype], rows, outputs)], formula, rows * count)


FORMULAS: dict[str, Callable[..., Work]] = {
    r"cquantize_blockwise_(fp32|fp16|bf16)(?:_(fp4|nf4))?": _quantize,
    r"cdequantize_blockwise_(fp32|fp16|bf16)(?:_(fp4|nf4))?": _dequantize,
    r"cgemm_4bit_inference_naive_(fp32|fp16|bf16)": _row_times_weights,
    r"cgemm_4bit_(fp32|fp16|bf16)": _rows_times_weights,
}

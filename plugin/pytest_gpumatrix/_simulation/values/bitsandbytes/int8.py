"""LLM.int8: rows scaled to 8 bits, their products, and the outliers that stay in fp16.

Before 0.45 the matrices of a product lie in tiles of 32 columns, one column of tiles after the other.
bitsandbytes finds the order within a tile by trying it, so here a tile is simply row by row.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .work import Array, Work, floats, rounded_up

_TILE_COLUMNS = 32
_TILE_ROWS = {"col32": 1, "turing": 8, "ampere": 32}


def _split(values: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """The values without their outliers, and where those are."""
    outliers = (
        values.float().abs() >= threshold if threshold > 0 else torch.zeros_like(values, dtype=torch.bool)
    )
    return values.float().masked_fill(outliers, 0), outliers


def _codes(values: Tensor, largest: Tensor) -> Tensor:
    return (values * (127 / largest)).nan_to_num(0.0).round().clamp(-128, 127)


def _quantize_rows(
    source: int, out: int, scales: int, threshold: float, rows: int, columns: int, _stream: int
) -> Work:
    def formula(values: Tensor) -> Any:
        kept, _ = _split(values, threshold)
        largest = kept.abs().amax(1, keepdim=True)
        return _codes(kept, largest), largest

    writes = [Array(out, torch.int8, rows, columns), floats(scales, rows)]
    return Work([Array(source, torch.float16, rows, columns)], writes, formula)


def _counts_at(address: int, rows: int, columns: int) -> Array:
    return Array(address, torch.int32, rounded_up(rows, 16) * (rounded_up(columns, 256) // 256) + 1)


def _statistics(
    source: int, of_rows: int, of_columns: int, counts: int, threshold: float, rows: int, columns: int
) -> Work:
    """Only the sum of the counts of outliers is ever read by Python."""
    counted = _counts_at(counts, rows, columns)

    def formula(values: Tensor) -> Any:
        kept, outliers = _split(values, threshold)
        total = torch.nn.functional.pad(outliers.sum()[None], (counted.shape[0] - 1, 0))
        return kept.abs().amax(1), kept.abs().amax(0), total

    writes = [floats(of_rows, rows), floats(of_columns, columns), counted]
    return Work([Array(source, torch.float16, rows, columns)], writes, formula)


def _quantize_both_ways(
    source: int, of_rows: int, of_columns: int, by_column: int, by_row: int, *arguments: Any
) -> Work:
    outlier_rows, outlier_columns, outlier_values, counts, threshold, rows, columns = arguments
    outliers = _last_count(_counts_at(counts, rows, columns))

    def formula(values: Tensor, row_scales: Tensor, column_scales: Tensor) -> Any:
        kept, where = _split(values, threshold)
        codes = _codes(values.float(), column_scales), _codes(kept, row_scales[:, None])
        return (*codes, *where.nonzero().T, values[where])

    writes = [
        *(Array(each, torch.int8, rows, columns) for each in (by_column, by_row)),
        *(Array(each, torch.int32, outliers) for each in (outlier_rows, outlier_columns)),
        Array(outlier_values, torch.float16, outliers),
    ]
    reads = [Array(source, torch.float16, rows, columns), floats(of_rows, rows), floats(of_columns, columns)]
    return Work(reads, writes, formula)


def _last_count(counts: Array) -> int:
    """Python has just read it, to size the arrays of the outliers."""
    return ctypes.c_int32.from_address(counts.address + counts.size - 4).value if counts.address else 0


def _tiles_at(address: int, dtype: torch.dtype, layout: str | None, rows: int, columns: int) -> Array:
    if layout is None:
        return Array(address, dtype, rows, columns)
    return Array(
        address,
        dtype,
        rounded_up(columns, _TILE_COLUMNS) // _TILE_COLUMNS,
        rounded_up(rows, _TILE_ROWS[layout]),
        _TILE_COLUMNS,
    )


def _tiled(matrix: Tensor, layout: str | None) -> Tensor:
    if layout is None:
        return matrix
    padding = (0, -matrix.shape[1] % _TILE_COLUMNS, 0, -matrix.shape[0] % _TILE_ROWS[layout])
    return torch.nn.functional.pad(matrix, padding).unflatten(1, (-1, _TILE_COLUMNS)).transpose(0, 1)


def _untiled(tiles: Tensor, rows: int, columns: int) -> Tensor:
    return tiles if tiles.dim() == 2 else tiles.transpose(0, 1).flatten(1)[:rows, :columns]


def _tile(layout: str, transposed: str, source: int, out: int, rows: int, columns: int) -> Work:
    written = _tiles_at(out, torch.int8, layout, *((columns, rows) if transposed else (rows, columns)))
    reads = [Array(source, torch.int8, rows, columns)]
    return Work(reads, [written], lambda matrix: [_tiled(matrix.T if transposed else matrix, layout)])


def _product(
    layout: str | None, _context: int, m: int, n: int, k: int, left: int, right: int, out: int, *_: int
) -> Work:
    """An m by k matrix times the transpose of an n by k one. Releases without tiles order these otherwise."""
    if layout is None:
        m, n, k, left, right = n, k, m, right, left
    plain = layout and "col32"

    def formula(first: Tensor, second: Tensor) -> Any:
        return [_tiled(_untiled(first, m, k).double() @ _untiled(second, n, k).double().T, plain)]

    reads = [_tiles_at(left, torch.int8, plain, m, k), _tiles_at(right, torch.int8, layout, n, k)]
    return Work(reads, [_tiles_at(out, torch.int32, plain, m, n)], formula, m * n * k)


def _dequantize(source: int, of_rows: int, of_columns: int, out: int, *arguments: int) -> Work:
    is_tiled = len(arguments) == 5
    bias, rows, columns = arguments[2:] if is_tiled else arguments[:3]

    def formula(sums: Tensor, row_scales: Tensor, column_scales: Tensor, added: Tensor | None) -> Any:
        scaled = _untiled(sums, rows, columns) * row_scales[:, None] * column_scales / 127**2
        return [scaled if added is None else scaled + added]

    reads = [
        _tiles_at(source, torch.int32, "col32" if is_tiled else None, rows, columns),
        *(floats(of_rows, rows), floats(of_columns, columns), Array(bias, torch.float16, columns)),
    ]
    return Work(reads, [Array(out, torch.float16, rows, columns)], formula)


def _pick_columns(
    layout: str, source: int, picked: int, out: int, count: int, rows: int, columns: int
) -> Work:
    reads = [_tiles_at(source, torch.int8, layout, rows, columns), Array(picked, torch.int32, count)]
    writes = [Array(out, torch.int8, rows, count)]
    return Work(reads, writes, lambda tiles, which: [_untiled(tiles, rows, columns)[:, which.long()]])


FORMULAS: dict[str, Callable[..., Work]] = {
    "cint8_vector_quant": _quantize_rows,
    "cget_col_row_stats": _statistics,
    "cdouble_rowcol_quant": _quantize_both_ways,
    "ctransform_row2(col32|turing|ampere)(T?)": _tile,
    "cigemmlt_(?:(turing|ampere)_)?32": _product,
    "cdequant_mm_int32_fp16": _dequantize,
    "cextractOutliers_(turing|ampere)": _pick_columns,
}

"""A tiled matrix product in Triton. It is apart from its check, as importing it imports Triton."""

from typing import Any

import triton
import triton.language as tl

TILE = 32


@triton.jit
def _product(left, right, result, size: tl.constexpr, tile: tl.constexpr):
    steps = tl.arange(0, tile)
    rows = (tl.program_id(0) * tile + steps)[:, None]
    columns = (tl.program_id(1) * tile + steps)[None, :]
    total = tl.zeros((tile, tile), dtype=tl.float32)
    for start in range(0, size, tile):
        left_tile = tl.load(left + rows * size + start + steps[None, :])
        right_tile = tl.load(right + (start + steps[:, None]) * size + columns)
        total += tl.dot(left_tile, right_tile)
    tl.store(result + rows * size + columns, total)


def multiply(left: Any, right: Any, result: Any) -> None:
    """Square matrices, whose size is a multiple of the tile's."""
    size = len(result)
    _product[(size // TILE, size // TILE)](left, right, result, size, TILE)

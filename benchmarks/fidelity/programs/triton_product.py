"""A pipelined matrix product in Triton. Arguments: DTYPE, the tile as MxNxK, and launch options as NAME=N."""
# Triton reads a kernel's annotations itself.
# mypy: allow-untyped-defs, allow-untyped-decorators, allow-incomplete-defs

import sys

import torch
import triton
import triton.language as tl

from .compare import expect_close


@triton.jit
def product(a, b, out, depth, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, columns, steps = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    total = tl.zeros((M, N), out.dtype.element_ty)
    for start in range(0, depth, K):
        left = tl.load(a + rows[:, None] * depth + start + steps[None, :])
        right = tl.load(b + columns[None, :] * depth + start + steps[:, None])
        total = tl.dot(left, right, total, out_dtype=out.dtype.element_ty)
    tl.store(out + rows[:, None] * N + columns[None, :], total)


dtype = getattr(torch, sys.argv[1])
m, n, k = map(int, sys.argv[2].split("x"))
options = {name: int(value) for name, value in (option.split("=") for option in sys.argv[3:])}
depth = 8 * k
a, b = (torch.randint(-4, 5, (rows, depth)).to(dtype) for rows in (m, n))
out = torch.empty(m, n, dtype=torch.int32 if dtype == torch.int8 else torch.float32, device="cuda")
product[(1,)](a.cuda(), b.cuda(), out, depth, m, n, k, **options)
expect_close(out, a.float() @ b.float().T)

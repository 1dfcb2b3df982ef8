"""A Triton kernel without `tl.dot`, which divides each row by its sum. Argument: DTYPE."""
# Triton reads a kernel's annotations itself.
# mypy: allow-untyped-defs, allow-untyped-decorators, allow-incomplete-defs

import sys

import torch
import triton
import triton.language as tl

from .compare import expect_close


@triton.jit
def normalize(x, out, WIDTH: tl.constexpr):
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + places).to(tl.float32)
    tl.store(out + places, (row / tl.sum(row, 0)).to(out.dtype.element_ty))


x = torch.rand(64, 256).to(getattr(torch, sys.argv[1]))
out = torch.empty_like(x, device="cuda")
normalize[(64,)](x.cuda(), out, 256)
expect_close(out, x.float() / x.float().sum(1, keepdim=True))

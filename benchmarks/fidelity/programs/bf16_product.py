"""A product of bf16 matrices, or of batches of them. Argument: the shape, as 3x3 or 4x64x64."""

import sys

import torch

from .compare import expect_close

a, b = (torch.randn([int(size) for size in sys.argv[1].split("x")]).bfloat16() for _ in range(2))
expect_close(a.cuda() @ b.cuda(), a.float() @ b.float())

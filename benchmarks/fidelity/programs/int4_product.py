"""Packs 4-bit weights for torch's own int4 product, and multiplies by them."""

import torch

from .compare import expect_close

ROWS, DEPTH, GROUP = 64, 1024, 32

levels = torch.randint(0, 16, (ROWS, DEPTH), dtype=torch.uint8)
packed = torch.ops.aten._convert_weight_to_int4pack((levels[:, ::2] << 4 | levels[:, 1::2]).cuda(), 8)
scales_and_zeros = torch.tensor([1.0, 0.0]).repeat(DEPTH // GROUP, ROWS, 1).bfloat16().cuda()
x = torch.randn(16, DEPTH).bfloat16()
out = torch.ops.aten._weight_int4pack_mm(x.cuda(), packed, GROUP, scales_and_zeros)
expect_close(out, x.float() @ (levels.float() - 8).T)

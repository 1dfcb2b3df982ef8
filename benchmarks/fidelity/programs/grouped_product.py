"""The grouped product that a mixture of experts uses."""

import torch

from .compare import expect_close

tokens, experts = torch.randn(64, 128).bfloat16(), torch.randn(2, 256, 128).bfloat16()
ends = torch.tensor([32, 64], dtype=torch.int32, device="cuda")
out = torch.nn.functional.grouped_mm(tokens.cuda(), experts.cuda().mT, offs=ends)
expect_close(out, (tokens.float().view(2, 32, 128) @ experts.float().mT).view(64, 256))

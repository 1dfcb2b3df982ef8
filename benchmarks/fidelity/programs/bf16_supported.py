"""Asks torch whether the card supports bf16, and then uses it."""

import torch

from .compare import expect_close

if not torch.cuda.is_bf16_supported():
    raise SystemExit("torch says that the card lacks bf16")
x = torch.randn(1024).bfloat16()
expect_close(x.cuda() * 2, x.float() * 2)

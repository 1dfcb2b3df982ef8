"""`torch.compile` of a function that scales its input in fp32. Argument: the input's DTYPE."""

import sys

import torch

from .compare import expect_close


def scaled(x: torch.Tensor) -> torch.Tensor:
    return x.float() * 3 + 1


x = torch.randn(4096).to(getattr(torch, sys.argv[1]))
expect_close(torch.compile(scaled)(x.cuda()), scaled(x))

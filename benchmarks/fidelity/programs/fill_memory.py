"""Holds tensors on the card, all at once. Arguments: groups of them, as COUNTxMEBIBYTES."""

import sys

import torch

from .compare import expect_close

held = []
for group in sys.argv[1:]:
    count, mebibytes = map(int, group.split("x"))
    held += [torch.ones(mebibytes << 20, dtype=torch.uint8, device="cuda") for _ in range(count)]
expect_close(torch.tensor([tensor[-1].item() for tensor in held]), torch.ones(len(held)), 0)

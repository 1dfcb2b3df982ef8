"""Turns one precision on in transformers' `TrainingArguments`. Argument: `tf32` or `bf16`."""

import sys
import tempfile

import torch
from transformers import TrainingArguments

from .compare import expect_close

with tempfile.TemporaryDirectory() as folder:
    device = TrainingArguments(folder, **{sys.argv[1]: True}).device
x = torch.randn(64, 64)
expect_close(x.to(device) @ x.to(device), x @ x)

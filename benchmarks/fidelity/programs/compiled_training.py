"""The forward and backward pass of a compiled bf16 model."""

import copy

import torch

from .compare import expect_close

reference = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.GELU(), torch.nn.Linear(128, 8))
model = copy.deepcopy(reference).to("cuda", torch.bfloat16)
x = torch.randn(32, 64)
torch.compile(model)(x.to("cuda", torch.bfloat16)).square().sum().backward()
reference(x).square().sum().backward()
expect_close(model[0].weight.grad, reference[0].weight.grad, 0.05)

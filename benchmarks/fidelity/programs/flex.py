"""Compiled flex attention. Arguments: DTYPE, two head sizes, `forward` or `backward`, and NAME=N tiles."""

import sys

import torch
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention

from .compare import expect_close

dtype, key_size, value_size = getattr(torch, sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
backward = sys.argv[4] == "backward"
tiles = {name: int(value) for name, value in (option.split("=") for option in sys.argv[5:])}
inputs = [torch.randn(1, 16, 2048, size).to(dtype) for size in (key_size, key_size, value_size)]
on_gpu = [tensor.cuda().requires_grad_(backward) for tensor in inputs]
first_head = [tensor[:, :1].float().requires_grad_(backward) for tensor in inputs]

out = torch.compile(flex_attention)(*on_gpu, kernel_options=tiles or None)
wanted = scaled_dot_product_attention(*first_head)
expect_close(out[:, :1], wanted)
if backward:
    out.sum().backward()
    wanted.sum().backward()
    expect_close(on_gpu[0].grad[:, :1], first_head[0].grad, 0.05)

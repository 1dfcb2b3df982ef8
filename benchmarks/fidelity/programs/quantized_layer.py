"""A bitsandbytes layer on fp16 input. Arguments: `int8` or `nf4`, and the batch size."""

import sys

import bitsandbytes as bnb
import torch

from .compare import expect_close

reference = torch.nn.Linear(2048, 2048, bias=False)
if sys.argv[1] == "int8":
    layer, tolerance = bnb.nn.Linear8bitLt(2048, 2048, bias=False, has_fp16_weights=False), 0.03
else:
    layer = bnb.nn.Linear4bit(2048, 2048, bias=False, compute_dtype=torch.float16, quant_type="nf4")
    tolerance = 0.15
layer.load_state_dict(reference.state_dict())
x = torch.randn(int(sys.argv[2]), 2048)
with torch.no_grad():
    expect_close(layer.to("cuda")(x.half().cuda()), reference(x), tolerance)

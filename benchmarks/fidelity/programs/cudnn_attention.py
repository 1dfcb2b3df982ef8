"""Builds and runs cuDNN's attention graph, without the check of the card that torch makes before that."""

import torch
from torch.nn.functional import scaled_dot_product_attention

from .compare import expect_close

inputs = [torch.randn(2, 8, 256, 64).half() for _ in range(3)]
out = torch.ops.aten._scaled_dot_product_cudnn_attention(*(x.cuda() for x in inputs), None, False)[0]
expect_close(out, scaled_dot_product_attention(*(x.float() for x in inputs)))

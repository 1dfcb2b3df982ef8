"""torch's fused attention. Arguments: a backend's name, DTYPE, and BATCHxHEADSxLENGTHxSIZE."""

import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from .compare import expect_close

backend, dtype = sys.argv[1], getattr(torch, sys.argv[2])
shape = [int(size) for size in sys.argv[3].split("x")]
query, key, value = (torch.randn(shape).to(dtype) for _ in range(3))
with sdpa_kernel(getattr(SDPBackend, backend)):
    out = scaled_dot_product_attention(query.cuda(), key.cuda(), value.cuda())
some = slice(None, None, shape[2] // 32)
wanted = scaled_dot_product_attention(query[:, :, some].float(), key.float(), value.float())
expect_close(out[:, :, some], wanted)

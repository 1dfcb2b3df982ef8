"""`torch._scaled_mm` on fp8 matrices with one scale each."""

import torch

from .compare import expect_close

a, b = (torch.randn(rows, 128).to(torch.float8_e4m3fn) for rows in (32, 64))
scale = torch.tensor(2.0, device="cuda")
out = torch._scaled_mm(a.cuda(), b.cuda().T, scale, scale, out_dtype=torch.bfloat16)
expect_close(out, 4 * a.float() @ b.float().T)

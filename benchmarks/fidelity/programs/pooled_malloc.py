"""Calls `cudaMallocAsync` for a few kilobytes, and then runs a kernel that needs no compiler of CUDA's."""

import torch
from cupy.cuda import runtime  # type: ignore[import-not-found]

runtime.freeAsync(runtime.mallocAsync(4096, 0), 0)
if torch.arange(100, device="cuda").sum() != 4950:
    raise SystemExit("wrong numbers")

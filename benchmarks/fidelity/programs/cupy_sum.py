"""A sum in CuPy, which compiles each of its kernels with NVRTC."""

import cupy  # type: ignore[import-not-found]

total = int(cupy.arange(100).sum())
if total != 4950:
    raise SystemExit(f"wrong numbers: {total}")

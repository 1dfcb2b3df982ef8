"""Calls `cudaMalloc` without a framework's allocator, and then uses the memory. Arguments: sizes in MiB."""

import sys

from cupy.cuda import runtime  # type: ignore[import-not-found]

for mebibytes in sys.argv[1:]:
    size = int(float(mebibytes) * 2**20)
    runtime.memset(runtime.malloc(size), 1, size)
runtime.deviceSynchronize()

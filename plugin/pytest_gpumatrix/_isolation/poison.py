"""Notices a CUDA context that an earlier fault, such as a device-side assert, has made unusable."""

from __future__ import annotations

import ctypes
from contextlib import suppress

from .._session.marks import loaded_driver, started_cuda


def context_fault(devices: int) -> str | None:
    """Waits for the GPU's work, and gives its error. Starts CUDA in no process that has not done so."""
    if cuda := started_cuda():
        try:
            cuda.synchronize()
            for device in range(devices if devices > 1 else 0):
                cuda.synchronize(device)
        except Exception as error:
            return str(error).strip().partition("\n")[0] or type(error).__name__
    driver, context = loaded_driver(), ctypes.c_void_p()
    with suppress(AttributeError):
        if driver and not driver.cuCtxGetCurrent(ctypes.byref(context)) and context.value:
            code = driver.cuCtxSynchronize()
            return f"CUDA error {code}" if code else None
    return None

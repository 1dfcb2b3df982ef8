"""Finds the CUDA driver in a process that has loaded it. Nothing here loads it."""

from __future__ import annotations

import ctypes
import os
import sys


def loaded_driver() -> ctypes.CDLL | None:
    if sys.platform == "win32":
        return ctypes.CDLL("nvcuda.dll") if ctypes.windll.kernel32.GetModuleHandleW("nvcuda.dll") else None
    try:
        return ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None

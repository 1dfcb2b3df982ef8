"""The start of every program that these tests run under the preloaded library."""

import ctypes
import os  # noqa: F401
import struct
import sys  # noqa: F401
from ctypes import CDLL, byref, c_int, c_size_t

GIB = 2**30
driver = CDLL("libcuda.so.1")
driver.cuInit(0)


def call(function, *arguments):
    function = getattr(driver, function) if isinstance(function, str) else function
    return function(*(c_size_t(each) if isinstance(each, int) else each for each in arguments))


def get(function, *arguments):
    """What the function writes to its first argument, or minus its error."""
    result = c_size_t()
    return -call(function, byref(result), *arguments) or result.value


def attribute(number):
    value = c_int()
    call("cuDeviceGetAttribute", byref(value), number, 0)
    return value.value


def entry_point(name, flags=0):
    """As a CUDA runtime gets its functions: through the cuGetProcAddress that cuGetProcAddress gave it."""
    found, finder = c_size_t(), driver.cuGetProcAddress
    for wanted in ("cuGetProcAddress", name):
        assert call(finder, wanted.encode(), byref(found), 13000, flags, 0) == 0
        finder = ctypes.CFUNCTYPE(c_int)(found.value)
    return finder


def launch(module, name=b"kernel"):
    return -module if module < 0 else call("cuLaunchKernel", get("cuModuleGetFunction", module, name))


def loaded_text():
    return ctypes.c_char_p.in_dll(driver, "last_loaded_image").value


def loaded_entries():
    """The kind and capability of each entry of the wrapped fatbin that the driver was last given."""
    wrapper = c_size_t.in_dll(driver, "last_loaded_image").value
    container = c_size_t.from_address(wrapper + 8).value
    at, end, entries = container + 16, container + 16 + c_size_t.from_address(container + 8).value, []
    while at < end:
        kind, header_size, size, sm = struct.unpack("<H2xIQ12xI", ctypes.string_at(at, 32))
        entries.append(f"{'compute' if kind == 1 else 'sm'}_{sm}")
        at += header_size + size
    return " ".join(entries)

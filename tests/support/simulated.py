"""Programs that call the simulated card as CUDA's libraries would, with no torch."""

import ast
import os
import struct
import subprocess
import sys
import textwrap
from typing import Any, NamedTuple

from pytest_gpumatrix._emulation import Observed, Watch, parse_profile
from pytest_gpumatrix._simulation import simulating
from tests.support.binaries import MAGIC, elf, entry

START = """
import ctypes, os, struct, subprocess, sys
from ctypes import CDLL, byref, c_int, c_size_t, create_string_buffer, string_at
GIB = 2**30
cuda = CDLL(None)

def call(name, *arguments):
    function = getattr(cuda, name) if isinstance(name, str) else name
    return function(*(c_size_t(each) if isinstance(each, int) else each for each in arguments))

def get(name, *arguments):
    "What the call writes to its first argument, or minus its error."
    result = c_size_t()
    return -call(name, byref(result), *arguments) or result.value

def register(image, name=b"kernel"):
    "As nvcc's output does. The result stands for the kernel."
    cuda.__cudaRegisterFatBinary.restype = c_size_t
    kernel = create_string_buffer(image)
    call("__cudaRegisterFunction", call("__cudaRegisterFatBinary", kernel), kernel, name, name)
    return kernel

def launch(kernel, *values, threads=32, shared=0, stream=0):
    parameters = (ctypes.c_char_p * len(values))(*values)
    return call("cudaLaunchKernel", kernel, 1 | 1 << 32, 1, threads | 1 << 32, 1, parameters, shared, stream)

def multiply(first_type=0, result=0):
    handle = get("cublasCreate_v2")
    return call("cublasGemmEx", handle, 0, 0, 8, 8, 8, 0, 0, first_type, 8, 0, 0, 8, 0, result, 0, 8, 68, 0)

def touched():
    found = (c_size_t * 2048)()
    return sorted(found[: call("gpumatrix_take_touched", found, len(found))])
"""


class Ran(NamedTuple):
    answer: Any
    seen: Observed


def simulate(card, code, **variables):
    """Runs code after START. It may set `answer`."""
    script = f"{START}\nanswer = None\n{textwrap.dedent(code)}\nprint(repr(answer))"
    with Watch.start() as watch:
        environment = simulating(parse_profile(card), {**os.environ, **variables}, watch)
        output = subprocess.check_output([sys.executable, "-S", "-c", script], env=environment, timeout=120)
        return Ran(ast.literal_eval(output.decode()), watch.read())


def fatbin_for(sm, parameter_sizes=(), static_shared=0):
    """With one cubin, whose kernel is called `kernel`."""
    parameters = [
        struct.pack("<BBHIHHI", 4, 0x17, 12, 0, ordinal, 0, size << 18)
        for ordinal, size in enumerate(parameter_sizes)
    ]
    info = struct.pack("<BBH", 3, 0x19, 0) + b"".join(reversed(parameters))
    cubin = elf({".nv.info.kernel": info, ".nv.shared.kernel": bytes(static_shared)})
    entries = entry(f"sm_{sm}", cubin + bytes(-len(cubin) % 8))
    return struct.pack("<IHHQ", MAGIC, 1, 16, len(entries)) + entries

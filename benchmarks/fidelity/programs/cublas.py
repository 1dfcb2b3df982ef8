"""Calls cuBLAS as a C program does. Argument: `half`, or `int8` or `int32` for the output of int8 inputs."""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_void_p

import torch

from .compare import expect_close

SIZE = 64
# From library_types.h, cublas_api.h and cublasLt.h.
FLOAT32, FLOAT16, INT8, INT32 = 0, 2, 3, 10
COMPUTE_16F, COMPUTE_32I = 64, 72
PLAIN, TRANSPOSED, TRANSPOSE_A, DEFAULT_ALGORITHM = 0, 1, 3, -1

for name in ("cublasLt", "cublas"):
    ctypes.CDLL(f"lib{name}.so.{torch.version.cuda.split('.')[0]}", ctypes.RTLD_GLOBAL)
linked = ctypes.CDLL(None)
linked.cublasGetStatusName.restype = ctypes.c_char_p


def call(function: str, *arguments: object) -> None:
    if status := getattr(linked, function)(*arguments):
        raise SystemExit(f"{function}: cuBLAS error {status}, {linked.cublasGetStatusName(status).decode()}")


def create(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


def address(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def half_product(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    one, zero = torch.ones(1).half(), torch.zeros(1).half()
    left, right, result = ((address(x), FLOAT16, SIZE) for x in (a, b, out))
    shape = (TRANSPOSED, PLAIN, SIZE, SIZE, SIZE)
    operands = (address(one), *left, *right, address(zero), *result)
    call("cublasGemmEx", create("cublasCreate_v2"), *shape, *operands, COMPUTE_16F, DEFAULT_ALGORITHM)


def integer_product(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    scale, scale_type, out_type = (
        (c_float, FLOAT32, INT8) if out.dtype == torch.int8 else (c_int, INT32, INT32)
    )
    operation = create("cublasLtMatmulDescCreate", COMPUTE_32I, scale_type)
    call("cublasLtMatmulDescSetAttribute", operation, TRANSPOSE_A, byref(c_int(TRANSPOSED)), c_size_t(4))
    left, right, result = (
        (address(x), create("cublasLtMatrixLayoutCreate", kind, *[c_int64(SIZE)] * 3))
        for x, kind in ((a, INT8), (b, INT8), (out, out_type))
    )
    operands = (byref(scale(1)), *left, *right, byref(scale(0)), *result, *result)
    call("cublasLtMatmul", create("cublasLtCreate"), operation, *operands, None, None, c_size_t(0), None)


dtype = getattr(torch, sys.argv[1])
a, b = (torch.randint(-1, 2, (SIZE, SIZE)) for _ in range(2))
out = torch.zeros(SIZE, SIZE, dtype=dtype, device="cuda")
if dtype == torch.half:
    half_product(a.half().cuda(), b.half().cuda(), out)
else:
    integer_product(a.char().cuda(), b.char().cuda(), out)
expect_close(out, b @ a.T, 0)  # cuBLAS reads and writes by columns

"""Gives small Triton kernels, Inductor's included, the results that Triton's interpreter finds.

A program that checks such a result can then go on to its next obstacle. The values stay marked as made up,
since the interpreter is not the compiled kernel: it cannot compute in bf16, for one.
"""

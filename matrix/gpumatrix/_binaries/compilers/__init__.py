"""Asks CUDA compilers which architectures they build for."""

from .compiler import Compiler, CompilerFault
from .wheels import compiler_from_wheel

__all__ = ["Compiler", "CompilerFault", "compiler_from_wheel"]

"""Asks CUDA compilers which architectures they build for, and records their answers."""

from .asking import Answers, ask, find_compiler, write_record
from .output import as_json, as_table

__all__ = ["Answers", "as_json", "as_table", "ask", "find_compiler", "write_record"]

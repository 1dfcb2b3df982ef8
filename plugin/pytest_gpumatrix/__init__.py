"""The pytest plugin of gpumatrix: hardware markers, run records, isolation and emulation.

A worker imports it before pytest starts. Without this word pytest would warn of that, which stops a project
that has `filterwarnings = error`: PYTEST_DONT_REWRITE
"""

from ._api import Gpu, about_numbers, note, timing, unsupported

__all__ = ["Gpu", "about_numbers", "note", "timing", "unsupported"]

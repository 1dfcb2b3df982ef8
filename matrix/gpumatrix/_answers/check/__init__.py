"""Tells whether an application or the libraries under it are at fault."""

from .verdict import Conclusion, judge

__all__ = ["Conclusion", "judge"]

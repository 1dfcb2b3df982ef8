"""Tells whether an application or the libraries under it are at fault."""

from .verdict import Verdict, judge

__all__ = ["Verdict", "judge"]

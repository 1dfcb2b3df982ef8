"""Judges an install as the dynamic loader and Python's import would. `audit` and `doctor` both ask here."""

from .model import LoadProblem, Member
from .problems import load_problems

__all__ = ["LoadProblem", "Member", "load_problems"]

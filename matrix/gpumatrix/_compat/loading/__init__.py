"""Judges an install as the dynamic loader and Python's import would. `audit` and `doctor` both ask here."""

from .model import LoadProblem, Member
from .problems import idle_members, load_problems

__all__ = ["LoadProblem", "Member", "idle_members", "load_problems"]

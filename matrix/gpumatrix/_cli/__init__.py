"""The command line: one module a command, and the options that they share."""

from .commands import main, program

__all__ = ["main", "program"]

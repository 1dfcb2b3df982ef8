"""For a plugin object whose properties do work when they are first read."""

from __future__ import annotations


class HooksOnly:
    """pytest 7 and old pluggy read every attribute that `dir` lists, in search of fixtures and hooks."""

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name.startswith("pytest_")]

"""Finds the first release of a package at which a check changes."""

from . import output, stacks
from .binary_search import search
from .release_runner import ReleaseRunner
from .releases import package_name, parse_version, releases_between
from .trial import Trial

__all__ = [
    "ReleaseRunner",
    "Trial",
    "output",
    "package_name",
    "parse_version",
    "releases_between",
    "search",
    "stacks",
]

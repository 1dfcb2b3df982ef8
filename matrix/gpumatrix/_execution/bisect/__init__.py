"""Finds the first release of a package at which a check changes."""

from . import output, stacks
from .bench import Bench
from .check_names import choose, matching
from .halving import search
from .releases import package_name, parse_version, releases_between
from .trial import Answer, Trial

__all__ = [
    "Answer",
    "Bench",
    "Trial",
    "choose",
    "matching",
    "output",
    "package_name",
    "parse_version",
    "releases_between",
    "search",
    "stacks",
]

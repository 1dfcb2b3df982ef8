"""Writes the support table for people and programs."""

from .publishing import publish, site_content, site_table, without_collector, write_outputs
from .readme import END, START, Readme
from .terminal import print_table

__all__ = [
    "END",
    "START",
    "Readme",
    "print_table",
    "publish",
    "site_content",
    "site_table",
    "without_collector",
    "write_outputs",
]

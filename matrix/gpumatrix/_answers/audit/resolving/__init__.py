"""Finds the files that an installer would take on a platform. Nothing is installed, built or run."""

from ...._base import file_key, remembered
from ...._base.config import Unaccounted
from ...._base.resolving import Pin, Platform, file_in, pins_in_pylock
from .resolver import Resolution, Resolver, Unsatisfiable

__all__ = [
    "Pin",
    "Platform",
    "Resolution",
    "Resolver",
    "Unaccounted",
    "Unsatisfiable",
    "file_in",
    "file_key",
    "pins_in_pylock",
    "remembered",
]

"""Fills a folder with all that stacks need on a machine without a network."""

from .packing import pack

__all__ = ["pack"]

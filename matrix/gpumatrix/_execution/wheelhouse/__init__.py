"""Fills a folder with all that stacks need on a machine without a network."""

from .download import Downloader
from .own_wheel import own_requirements, write_own_wheel

__all__ = ["Downloader", "own_requirements", "write_own_wheel"]

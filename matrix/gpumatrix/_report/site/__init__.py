"""The static site: one page with its style, script and data, and side files for what does not fit."""

from .page import site_files

__all__ = ["site_files"]

"""Runs under pytest-xdist."""

from .roles import join_xdist

__all__ = ["join_xdist"]

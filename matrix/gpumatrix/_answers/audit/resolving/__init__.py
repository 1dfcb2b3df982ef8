"""Finds the files that an installer would take on a platform. Nothing is installed, built or run."""

from .resolver import Resolution, Resolver, Unsatisfiable

__all__ = ["Resolution", "Resolver", "Unsatisfiable"]

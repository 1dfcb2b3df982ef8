"""`gpumatrix init`: sets up a user's own project."""

from .steps import create, plan_steps

__all__ = ["create", "plan_steps"]

"""`gpumatrix init`: sets up a user's own project."""

from . import contents
from .origin import own_requirement
from .project import survey

__all__ = ["contents", "own_requirement", "survey"]

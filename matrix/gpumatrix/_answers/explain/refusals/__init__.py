"""Reads the shapes that most errors share, in any package's words: something is asked for and not given."""

from .messages import refusals_in
from .refusal import Refusal

__all__ = ["Refusal", "refusals_in"]

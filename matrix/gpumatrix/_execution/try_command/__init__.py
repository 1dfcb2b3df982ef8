"""Runs any program as other cards, and gives each card's verdict."""

from .attempts import Attempt, try_cards
from .causes import error_line, in_units, sentence
from .output import as_json, as_line
from .program import Ended
from .verdict import judge

__all__ = [
    "Attempt",
    "Ended",
    "as_json",
    "as_line",
    "error_line",
    "in_units",
    "judge",
    "sentence",
    "try_cards",
]

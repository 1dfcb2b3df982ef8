"""Runs any program as other cards, and gives each card's verdict."""

from .attempts import Attempt, try_cards
from .output import as_json, as_line

__all__ = ["Attempt", "as_json", "as_line", "try_cards"]

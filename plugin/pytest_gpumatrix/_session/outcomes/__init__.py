"""Turns the reports of pytest into results, for the record and the summary."""

from .ledger import Ledger

__all__ = ["Ledger"]

"""Turns the reports of pytest into results, for the record and the summary."""

from .result_log import ResultLog

__all__ = ["ResultLog"]

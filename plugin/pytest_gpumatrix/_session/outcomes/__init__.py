"""Turns the reports of pytest into results, for the record and the summary."""

from .late_deaths import ProcessHistory, ResultKey
from .result_log import ResultLog

__all__ = ["ProcessHistory", "ResultKey", "ResultLog"]

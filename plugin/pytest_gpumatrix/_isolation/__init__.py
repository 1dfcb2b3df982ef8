"""Runs tests in workers that may die. A supervisor starts a watchdog for each, which starts the worker.

pytest-xdist's workers are not used: they share one environment, so cannot be pinned to a card or given a
preloaded library; they cannot be timed out; and one that dies while collecting ends the whole run.
"""

from .guard import exits_are_failures
from .supervisor import Supervisor

__all__ = ["Supervisor", "exits_are_failures"]

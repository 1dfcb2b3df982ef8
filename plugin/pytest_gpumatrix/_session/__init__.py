"""What the plugin does in a pytest session: markers, placement, outcomes and xdist."""

from . import names
from .planner import PLANNER, Planner
from .session_info import NO_MANAGED_MEMORY, START, SessionInfo, Start, asks_for_isolation, find_profile

__all__ = [
    "NO_MANAGED_MEMORY",
    "PLANNER",
    "START",
    "Planner",
    "SessionInfo",
    "Start",
    "asks_for_isolation",
    "find_profile",
    "names",
]

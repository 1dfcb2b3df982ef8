"""What the plugin does in a pytest session: markers, placement, outcomes and xdist."""

from . import names
from .planner import PLANNER, Planner
from .session_info import NO_MANAGED_MEMORY, PRELOADING, SessionInfo, asks_for_isolation

__all__ = [
    "NO_MANAGED_MEMORY",
    "PLANNER",
    "PRELOADING",
    "Planner",
    "SessionInfo",
    "asks_for_isolation",
    "names",
]

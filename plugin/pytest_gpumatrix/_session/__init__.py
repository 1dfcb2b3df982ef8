"""What the plugin does in a pytest session: markers, placement, outcomes and xdist."""

from . import names
from .planner import PLANNER, Planner
from .session_info import SessionInfo, asks_for_isolation
from .xdist import join_xdist

__all__ = ["PLANNER", "Planner", "SessionInfo", "asks_for_isolation", "join_xdist", "names"]

"""What the plugin does in a pytest session: markers, placement, outcomes and xdist."""

from . import names
from .planner import PLANNER, Planner
from .setting import Setting, asks_for_isolation
from .xdist import join_xdist

__all__ = ["PLANNER", "Planner", "Setting", "asks_for_isolation", "join_xdist", "names"]

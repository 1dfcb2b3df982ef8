"""The cause and fix of an error log."""

from .answer import explain_blocks, explain_text
from .finding import Finding
from .reading import read_log
from .setting import Setting, stated_setting
from .sighting import Sighting, sight
from .weighing import weigh

__all__ = [
    "Finding",
    "Setting",
    "Sighting",
    "explain_blocks",
    "explain_text",
    "read_log",
    "sight",
    "stated_setting",
    "weigh",
]

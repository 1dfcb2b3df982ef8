"""What changed between two sets of records, or two stacks. Statuses come from the table, never from here."""

from .changes import Change, Kind, Reading
from .circumstances import version_changes
from .comparison import Comparison, Entry, Slowdown, Tally, compare
from .sides import pair_stacks
from .slowdowns import RULE

__all__ = [
    "RULE",
    "Change",
    "Comparison",
    "Entry",
    "Kind",
    "Reading",
    "Slowdown",
    "Tally",
    "compare",
    "pair_stacks",
    "version_changes",
]

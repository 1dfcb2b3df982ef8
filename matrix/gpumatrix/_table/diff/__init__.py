"""What changed between two sets of records, or two stacks. Statuses come from the table, never from here."""

from .changes import Change, Kind, SideResult
from .circumstances import version_changes
from .comparison import ChangedChecks, Comparison, Slowdown, TargetSummary, compare
from .sides import pair_stacks, pair_within
from .since import compare_since
from .slowdowns import RULE

__all__ = [
    "RULE",
    "Change",
    "ChangedChecks",
    "Comparison",
    "Kind",
    "SideResult",
    "Slowdown",
    "TargetSummary",
    "compare",
    "compare_since",
    "pair_stacks",
    "pair_within",
    "version_changes",
]

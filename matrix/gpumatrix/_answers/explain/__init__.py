"""The cause and fix of an error log."""

from .answer import explain_blocks, explain_text
from .finding import Finding
from .log_file import read_log
from .matches import LogMatches, find_matches
from .ranking import rank_findings
from .setting import Setting, stated_setting

__all__ = [
    "Finding",
    "LogMatches",
    "Setting",
    "explain_blocks",
    "explain_text",
    "find_matches",
    "rank_findings",
    "read_log",
    "stated_setting",
]

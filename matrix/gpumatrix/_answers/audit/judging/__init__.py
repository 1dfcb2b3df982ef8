"""What the resolved packages hold, and each one's verdict on a card."""

from .contents import Content, contents_of, doubt_of_loose_kernels
from .verdicts import WORST_FIRST, Finding, Target, Verdict, judge, worst

__all__ = [
    "WORST_FIRST",
    "Content",
    "Finding",
    "Target",
    "Verdict",
    "contents_of",
    "doubt_of_loose_kernels",
    "judge",
    "worst",
]

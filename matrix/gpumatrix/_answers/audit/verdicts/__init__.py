"""What the resolved packages hold, and each one's verdict on a card."""

from .contents import Content, contents_of, doubt_of_loose_kernels
from .judge import WORST_FIRST, PackageVerdict, Target, Verdict, judge, worst

__all__ = [
    "WORST_FIRST",
    "Content",
    "PackageVerdict",
    "Target",
    "Verdict",
    "contents_of",
    "doubt_of_loose_kernels",
    "judge",
    "worst",
]

"""What the resolved packages hold, and each one's verdict on a card."""

from .content import Content, with_absent_imports, with_names, with_reached_imports, without_unused_kernels
from .judge import judge, left_over
from .model import WORST_FIRST, PackageVerdict, Target, Verdict, verdict_of
from .reading import contents_of, lacks_in, pinned_in

__all__ = [
    "WORST_FIRST",
    "Content",
    "PackageVerdict",
    "Target",
    "Verdict",
    "contents_of",
    "judge",
    "lacks_in",
    "left_over",
    "pinned_in",
    "verdict_of",
    "with_absent_imports",
    "with_names",
    "with_reached_imports",
    "without_unused_kernels",
]

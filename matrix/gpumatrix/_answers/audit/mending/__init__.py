"""The smallest changes of pins that remove obstacles. Each is resolved and judged before it is offered."""

from .fixes import Mended, mend
from .search import Setup

__all__ = ["Mended", "Setup", "mend"]

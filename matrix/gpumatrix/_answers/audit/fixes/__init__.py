"""The smallest changes of pins that remove obstacles. Each is resolved and judged before it is offered."""

from .offline import nearest_fix
from .search import Setup
from .wording import WithFixes, with_fixes

__all__ = ["Setup", "WithFixes", "nearest_fix", "with_fixes"]
